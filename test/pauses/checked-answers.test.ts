import { approval, outcome } from '../support/api.js';
import { waitingRun } from '../support/pauses.js';
import { useService } from '../support/service.js';

const service = useService();
let worker, reader, guest;

beforeAll(async () => {
  worker = await service.root.issue();
  reader = await service.root.issue({ scopes: ['runs:read'] });
  guest = await service.root.issue({ subject: 'guest' });
});

const TITLE = 'planted title';
const schema = {
  type: 'object',
  properties: {
    amount: { type: 'number', maximum: 100, title: TITLE },
    to: { type: 'string', format: 'email' },
  },
  required: ['amount'],
};
const call = {
  id: 'c1',
  name: 'refund',
  params: { amount: 40, to: '<EMAIL_1>' },
  execution_params: { amount: 40, to: 'real@example.com' },
  editable: true,
  input_schema: schema,
};
const QUESTION = { kind: 'input', question: 'How much?', schema };

const edit = (run, amount) =>
  run.decide(worker, { decisions: [{ call_id: 'c1', approved: true, params: { amount, to: '<EMAIL_1>' } }] });
const answer = (run, body) => worker.post(`${run.path}/input`, { expected_pause_id: run.pauseId, ...body });

test('an edit that does not fit names its field and leaves the pause open, also when it is asked about again', async () => {
  const run = await waitingRun(worker, { tool_calls: [call] });
  expect((await run.pending(reader)).pending_tool_calls[0].input_schema).toEqual(schema);
  const { status, body } = await edit(run, 'lots');
  expect([status, body.detail]).toEqual([400, 'In decisions[0].params, the field amount must be a number.']);
  expect(await run.types()).toEqual([]);

  // The placeholder is no e-mail address, but it is locked.
  expect(outcome(await edit(run, 25))).toBe('200');
  expect((await worker.claim(run.id)).pause.tool_calls[0].edited_params).toEqual({
    amount: 25,
    to: 'real@example.com',
  });
  run.pauseId = (await worker.ok('POST', `${run.path}/ask-again`, { call_ids: ['c1'] })).pause_id;
  expect(outcome(await edit(run, 101))).toBe('400 invalid_argument');
  expect(outcome(await edit(run, 100))).toBe('200');
});

test('a call that is approved as it stands is not checked', async () => {
  const run = await waitingRun(worker, {
    tool_calls: [{ id: 'c1', name: 'refund', params: {}, input_schema: schema }],
  });
  expect(outcome(await run.decide(worker))).toBe('200');
});

test('a question with a schema takes only a value that fits, and the worker gets it', async () => {
  const run = await waitingRun(worker, QUESTION);
  expect((await run.pending(reader)).schema).toEqual(schema);
  for (const [body, cause] of [
    [{ value: { amount: 101 } }, 'In value, the field amount must be at most 100'],
    [{ value: {} }, 'the field amount is required'],
    [{ value: 25 }, 'value must be an object'],
    [{ text: '25' }, 'This question has a schema'],
    [{ text: '25', value: { amount: 25 } }, 'Send either'],
    [{ value: null }, 'Send either'],
  ]) {
    const { status, body: problem } = await answer(run, body);
    expect([status, problem.detail]).toEqual([400, expect.stringContaining(cause)]);
  }
  expect(outcome(await answer(run, { value: { amount: 25 }, text: null }))).toBe('200');
  expect((await worker.claim(run.id)).pause).toMatchObject({
    outcome: 'answered',
    text: null,
    value: { amount: 25 },
    answers: [{ answered_by: 'owner', outcome: 'answered', decisions: [] }],
  });
});

test('a question without one takes only text', async () => {
  const run = await waitingRun(worker, { ...QUESTION, schema: null });
  expect((await answer(run, { value: { amount: 25 } })).body.detail).toContain('has no schema');
  expect(outcome(await answer(run, { text: '' }))).toBe('200');
  expect((await worker.claim(run.id)).pause).toMatchObject({ text: '', value: null });
});

test('schemas and values are shown only with the arguments, or the question and its answer', async () => {
  const run = await waitingRun(worker, { approvers: ['user:guest'] });
  await run.decide(guest);
  const seenBy = async (api) =>
    JSON.stringify([
      await run.pending(api),
      await run.inboxItem(api),
      await run.events(api),
      await run.audited(api),
    ]);
  const next = async (request) => {
    await worker.claim(run.id);
    run.pauseId = await worker.pause(run.id, request);
  };

  await next(approval({ tool_calls: [call] }));
  expect(await seenBy(guest)).not.toContain(TITLE);
  await run.decide(worker);
  expect(await seenBy(reader)).not.toContain(TITLE);
  expect((await run.audited(worker)).tool_calls[0].input_schema).toEqual(schema);

  await next(QUESTION);
  expect(await seenBy(guest)).not.toContain(TITLE);
  const value = { amount: 1, to: 'typed@example.com' };
  await answer(run, { value });
  for (const api of [guest, reader, worker]) expect(await seenBy(api)).not.toMatch(/planted|typed@/);
  expect(await run.audited(service.root, '?include_payloads=true')).toMatchObject({ schema, value });
  expect((await service.root.history(run.id, '&include_payloads=true')).at(-1).data.value).toEqual(value);

  await next({ kind: 'client_tool', tool_calls: [call] });
  expect(await seenBy(reader)).not.toContain(TITLE);
});

test.each([
  [{ ...QUESTION, schema: [] }, 'schema must be a JSON Schema'],
  [
    { ...QUESTION, schema: { type: 'object', properties: { a: { type: 'object' } } } },
    'schema.properties.a.type must be',
  ],
  [approval({ schema }), 'schema applies only to a question'],
  [
    approval({ tool_calls: [{ ...call, input_schema: { minimum: 'one' } }] }),
    'tool_calls[0].input_schema.minimum must be',
  ],
])('a pause with bad schema %# is refused before anyone is asked', async (request, cause) => {
  const { status, body } = await worker.post(`/runs/${await worker.startRun()}/pauses`, request);
  expect([status, body.detail]).toEqual([400, expect.stringContaining(cause)]);
});
