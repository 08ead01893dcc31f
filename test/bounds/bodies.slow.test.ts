import * as fc from 'fast-check';
import { parseJson } from '../../src/domain/json.js';
import { locateMember } from '../../src/http/locate-member.js';
import { RunStore } from '../../src/index.js';
import { approval, outcome } from '../support/api.js';
import { useService } from '../support/service.js';
import { range } from '../support/until.js';

const service = useService();
let worker;
beforeAll(async () => void (worker = await service.root.issue()));

const listOf = (count, item) => `[${Array(count).fill(item).join()}]`;
const attempt = (work) => work().catch((error) => error.constructor.name);

test('checking a body without building it accepts and finds what parsing it does', async () => {
  const body = fc
    .tuple(
      fc.dictionary(fc.constantFrom('a', 'b', 'checkpoint'), fc.jsonValue()),
      fc.constantFrom(0, 1, '\r\n\t'),
    )
    .map(([value, indent]) => JSON.stringify(value, undefined, indent));
  const pieces = ['', ...'{}[],:"\\ 0-.e\n', 'null', '"a":1,', '"\\u0061":1,', '"checkpoint":', ',{}'];
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(1), fc.constantFrom(...pieces)), { maxLength: 2 });
  await fc.assert(
    fc.property(body, edits, async (text, changes) => {
      for (const [place, removed, piece] of changes) {
        const at = place % (text.length + 1);
        text = text.slice(0, at) + piece + text.slice(at + removed);
      }
      const located = await attempt(async () => {
        const found = await locateMember(text, 'checkpoint', 1_000, async () => undefined);
        return { checkpoint: found && parseJson(text.slice(...found.span)) };
      });
      expect(located).toEqual(await attempt(async () => ({ checkpoint: parseJson(text)?.['checkpoint'] })));
    }),
    { seed: 14, numRuns: 3_000 },
  );
});

describe('a checkpoint of more values than a request may hold', () => {
  const checkpoint = `{"id": 1234567890123456789, "text":"$& \\u0000", "steps":${listOf(250_000, '{}')}}`;
  const pause = (runId, text, more = '') =>
    worker.post(`/runs/${runId}/pauses`, `{"checkpoint" : ${text} ,"kind":"paused"${more}}`, {
      'idempotency-key': 'pause',
    });

  async function resumedRun() {
    const runId = await worker.startRun();
    const [first, retry] = [await pause(runId, checkpoint), await pause(runId, checkpoint)];
    expect([first.status, retry.body]).toEqual([201, first.body]);
    await worker.ok('POST', `/runs/${runId}/resume`, { expected_pause_id: first.body.pause_id });
    return runId;
  }

  test('comes back as it was written', async () => {
    const { text } = await worker.post(`/runs/${await resumedRun()}/claim`);
    expect(text.includes(`"checkpoint":${checkpoint},`)).toBe(true);
  });

  test('reaches a caller of the library as a value', async () => {
    const { pause } = await service.app
      .get(RunStore)
      .claim('acme', await resumedRun(), {}, { actor: { subject: 'owner' } });
    expect([String(pause.checkpoint.id), pause.checkpoint.steps.length]).toEqual([
      '1234567890123456789',
      250_000,
    ]);
  });

  test.each([
    ['is not valid JSON', checkpoint.replace(/}]}$/, '},]}')],
    ['repeats a key', checkpoint.replace(/}$/, ',"id":1}')],
    ['checkpoint must be plain JSON, nested at most 64 deep', '['.repeat(62) + checkpoint + ']'.repeat(62)],
    ['colour is not known', checkpoint, ',"colour":1'],
  ])('is refused with "%s", and changes nothing', async (detail, text, more = '') => {
    const runId = await worker.startRun();
    expect((await pause(runId, text, more)).body).toMatchObject({
      status: 400,
      detail: expect.stringContaining(detail),
    });
    expect(await worker.history(runId)).toHaveLength(1);
  });
});

test.each([
  ['objects', listOf(201_000, '{}'), listOf(199_000, '{}')],
  ['keys', ...[201_000, 199_000].map((count) => `{${range(count).map((at) => `"${at.toString(36)}":0`)}}`)],
  ['values', listOf(1_001_000, '0'), listOf(999_000, '0')],
])(
  'a request of too many %s is refused with the limits, and one of fewer is read',
  async (_, tooMany, fewer) => {
    const send = (value) => worker.post('/runs', `{"agent_name":"a","unknown":${value}}`);
    const refused = await send(tooMany);
    expect(outcome(refused)).toBe('413 too_large');
    expect(refused.body.detail).toMatch(/1000000 values, and 200000 objects, lists and keys/);
    expect((await send(fewer)).body.detail).toMatch(/^unknown is not known/);
  },
);

test('a page of pauses ends sooner where they hold many objects than where they hold as much text', async () => {
  async function firstPages(subject, value) {
    const owner = await service.root.issue({ subject });
    const pause = approval({ tool_calls: [{ id: 'c1', name: 'refund', params: { value } }] });
    for (let count = 0; count < 3; count++) await owner.pause(await owner.startRun(), pause);
    const { items, next_cursor } = await owner.ok('GET', '/pending');
    return [
      items.length,
      next_cursor && (await owner.ok('GET', `/pending?cursor=${next_cursor}`)).items.length,
    ];
  }
  expect(await firstPages('writer', 'x'.repeat(210_000))).toEqual([3, null]);
  expect(await firstPages('builder', Array(70_000).fill({}))).toEqual([2, 1]);
});
