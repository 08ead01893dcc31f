import * as fc from 'fast-check';
import { decodeCheckpoint, encodeCheckpoint } from '../../src/client/checkpoints.js';
import { errorText, recordable } from '../../src/client/recordable.js';
import { ExactNumber, parseJson, stringifyJson } from '../../src/domain/json.js';
import { encodeEvent } from '../../src/events/rules/stored-events.js';
import { range } from '../support/until.js';

const cycle = { name: 'loop' };
cycle.self = cycle;
const nested = (depth) => range(depth).reduce((inner) => [inner], 'leaf');

describe('a checkpoint', () => {
  const roundTrip = (state) => decodeCheckpoint(parseJson(stringifyJson(encodeCheckpoint(state))));

  test('comes back as it was', async () => {
    const leaves = [
      fc.string({ unit: 'binary' }),
      fc
        .double()
        .filter((number) => !Object.is(number, -0) && !(Math.abs(number) > 1e15 && Number.isFinite(number))),
      fc.date({ noInvalidDate: true }),
      fc.bigInt(),
      fc.uint8Array(),
      fc.uint8Array().map((bytes) => Buffer.from(bytes)),
      fc.constantFrom(null, true, new URL('https://example.com/a?b'), new ExactNumber('1234567890123456789')),
    ];
    const keys = fc.constantFrom('a', 'b', '$runfeed', '__proto__');
    const { state } = fc.letrec((tie) => ({
      state: fc.oneof(
        { maxDepth: 4 },
        ...leaves,
        fc.array(fc.oneof(tie('state'), fc.constant(undefined), fc.constant('Date')), { maxLength: 3 }),
        fc.dictionary(keys, tie('state'), { noNullPrototype: true }),
        fc.array(fc.tuple(keys, tie('state')), { maxLength: 2 }).map((entries) => new Map(entries)),
        fc.array(fc.integer()).map((items) => new Set(items)),
      ),
    }));
    await fc.assert(
      fc.property(state, (value) => void expect(roundTrip(value)).toEqual(value)),
      { seed: 7, numRuns: 500 },
    );
  });

  test('keeps plain JSON plain, and takes only its own bytes from a view', () => {
    expect(encodeCheckpoint({ a: [1, 'b'], gone: undefined })).toEqual({ a: [1, 'b'] });
    const bytes = new Uint8Array(300_000).map((_, at) => at);
    expect(Buffer.compare(roundTrip(bytes.subarray(5)), bytes.subarray(5))).toBe(0);
    expect(Buffer.isBuffer(roundTrip(Buffer.from('a')))).toBe(true);
  });

  test.each([
    [{ steps: [{ tool: () => 1 }] }, 'checkpoint.steps.0.tool would not come back'],
    [{ client: new (class Client {})() }, 'checkpoint.client would not come back'],
    [cycle, 'holds a cycle'],
  ])('is refused where it cannot (%#)', (state, words) => {
    expect(() => encodeCheckpoint(state)).toThrow(words);
  });
});

describe('what is recorded', () => {
  test('stays as it is where it fits', () => {
    for (const value of [{ a: [1n, 'b'] }, { text: 'x'.repeat(1_000_000) }, range(100_000), nested(64)])
      expect(recordable(value)).toEqual({ json: value, isCut: false });
    expect(recordable({ at: new Date(0), error: new TypeError('no'), set: new Set([1]) }).json).toEqual({
      at: '1970-01-01T00:00:00.000Z',
      error: 'TypeError: no',
      set: [1],
    });
  });

  test.each([
    ['a long text', 'x'.repeat(2_000_000)],
    ['wide characters', '😀\0'.repeat(400_000)],
    ['many objects', range(400_000).map(() => ({}))],
    ['many long texts', range(3_000).map(() => 'x'.repeat(1_000))],
    ['many keys', Object.fromEntries(range(200_000).map((at) => [at, at]))],
    ['a cycle', cycle],
    ['deep nesting', nested(5_000)],
    ['bytes', new Uint8Array(5_000_000)],
    ['a toJSON that throws', { toJSON: () => JSON.parse('') }],
  ])('is cut and marked for %s, and keeps the fields beside it', (_, result) => {
    const { json, isCut } = recordable({ result, success: true });
    const { json: text } = encodeEvent({ event_type: 'a', data: { ...json, truncated: isCut } }, 'event');
    expect(text).toMatch(/\[truncated: .*"success":true,"truncated":true}$/s);
  });

  test('keeps the words of whatever was thrown', () => {
    expect([new Error('a'), 'b', { message: 'c' }, Object.create(null)].map(errorText)).toEqual([
      'Error: a',
      'b',
      '{"message":"c"}',
      '{}',
    ]);
  });
});
