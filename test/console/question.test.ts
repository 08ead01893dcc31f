import { misfitIn } from '../../src/console/ui/model/misfit.js';
import { fieldsOf, presetFilling, valueOf } from '../../src/console/ui/model/question.js';
import { deciders, nameOfDecider } from '../../src/console/ui/model/quorum.js';
import { stringifyJson } from '../../src/domain/json.js';
import { assertEditsFit } from '../../src/pauses/schemas/index.js';

const fieldOf = (schema) => fieldsOf({ properties: { a: schema } })[0];

test.each(['amount', 'a b', 'say "x" must', 'a.b[0]', '', '0', 'é\n'])(
  'a refusal leads back to the field %j',
  (name) => {
    const call = { params: {}, input_schema: { additionalProperties: { items: false } } };
    const refuse = async () =>
      assertEditsFit([{ call, params: { [name]: [1] }, argument: 'decisions[2].params' }]);
    return expect(refuse().catch(({ message }) => misfitIn(message))).resolves.toMatchObject({
      callIndex: 2,
      steps: [name, '0'],
      fault: 'is not allowed.',
    });
  },
);

test.each([
  [' 007 ', '7'],
  ['-.5', '-0.5'],
  ['0', '0'],
  ['1,200', undefined],
  ['true', undefined],
  ['', undefined],
])('the number %j is sent as %s', (text, sent) => {
  expect(stringifyJson(valueOf(fieldOf({ type: 'number' }), text).value)).toBe(sent);
});

test('a long number is not rounded', () => {
  expect(String(valueOf(fieldOf({ type: 'integer' }), '9007199254740993').value)).toBe('9007199254740993');
});

test('a default of false is kept, and a multiple choice that was cleared is sent empty', () => {
  const flag = fieldOf({ type: 'boolean', default: false });
  expect(valueOf(flag, presetFilling(flag))).toEqual({ value: false });
  const list = { type: 'array', items: { enum: ['x'] } };
  expect(valueOf(fieldOf({ ...list, default: ['x'] }), [])).toEqual({ value: [] });
  expect(valueOf(fieldOf(list), [])).toEqual({});
});

test('somebody who approved is not named for the rejection that followed', () => {
  const answers = [
    { answered_by: 'ann', outcome: 'approved' },
    { answered_by: 'bob', outcome: 'rejected' },
  ];
  expect(deciders({ outcome: 'rejected', answered_by: 'bob', required_approvals: 2, answers })).toEqual([
    'bob',
  ]);
  expect(deciders({ outcome: 'expired', answered_by: null, required_approvals: 3, answers })).toEqual([]);
  expect(deciders({ outcome: 'cancelled', answered_by: 'cy', required_approvals: 3, answers })).toEqual([
    'cy',
  ]);
});

test('a display name never takes the place of its subject', () => {
  const answers = [
    { answered_by: 'u1', answered_by_name: 'Ann Lee' },
    { answered_by: 'u2', answered_by_name: null },
    { answered_by: 'u3', answered_by_name: 'u3' },
  ];
  const record = { answered_by: 'u4', answered_by_name: 'u1', answers };
  const names = ['u1', 'u2', 'u3', 'u4'].map((subject) => nameOfDecider(record, subject));
  expect(names).toEqual(['Ann Lee (u1)', 'u2', 'u3', 'u1 (u4)']);
});
