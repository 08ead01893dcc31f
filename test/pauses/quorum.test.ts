import { Api, approval, outcome, USER_SCOPES } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { startProvider } from '../support/oidc-provider.js';
import { agePause, namesIn, waitingRun } from '../support/pauses.js';
import { serve } from '../support/service.js';
import { range, until } from '../support/until.js';

const keep = useCleanup(afterAll);
let provider, service, worker, ann, bob, cat;

const inFinance = (subject, more) => service.root.issue({ subject, groups: ['finance'], ...more });
const withToken = async (claims) =>
  new Api(
    service.url,
    await provider.token({ scope: USER_SCOPES.join(' '), groups: ['finance'], ...claims }),
  );

beforeAll(async () => {
  provider = await keep(startProvider());
  service = await keep(serve(provider.settings));
  worker = await service.root.issue({ subject: 'worker' });
  [ann, bob, cat] = await Promise.all(['ann', 'bob', 'cat'].map((subject) => inFinance(subject)));
});

const TWO = { required_approvals: 2, approvers: ['group:finance'] };
const needingTwo = (terms, start) => waitingRun(worker, { ...TWO, ...terms }, start);
const calls = (...ids) => ids.map((id) => ({ id, name: 'refund', params: { amount: 40 }, editable: true }));
/** A call is approved unless it is given a reason. */
const deciding = (reasons) => ({
  decisions: Object.entries(reasons).map(([call_id, reason]) => ({ call_id, approved: !reason, reason })),
});

test('an approval for two waits after the first, and closes on the second', async () => {
  const run = await needingTwo();
  const first = await run.decide(ann);
  expect([first.status, first.body.status, first.body.pause_id]).toEqual([
    200,
    'waiting_approval',
    run.pauseId,
  ]);
  expect(outcome(await worker.post(`${run.path}/claim`, {}))).toBe('204');
  expect(await run.inboxItem(ann)).toMatchObject({ can_answer: false, pause: { has_answered: true } });
  expect(await run.inboxItem(ann, '&can_answer=true')).toBeUndefined();
  expect((await run.inboxItem(bob, '&can_answer=true')).pause).toEqual(await run.pending(bob));
  expect(await run.pending(bob)).not.toHaveProperty('has_answered');
  expect(await run.pending(ann)).toMatchObject({ required_approvals: 2, has_answered: true });

  expect((await run.decide(bob)).body.status).toBe('queued');
  expect(outcome(await run.decide(cat))).toBe('409 pause_mismatch');
  const { pause } = await worker.claim(run.id);
  expect(pause).toMatchObject({ outcome: 'approved', answered_by: 'bob', tool_calls: [{ approved: true }] });
  expect(namesIn(pause)).toEqual(['ann', 'bob']);
  expect((await run.audited(ann)).answers).toEqual(pause.answers);
  const pause_id = run.pauseId;
  expect((await run.events()).slice(0, 2).map(({ event_type, data }) => [event_type, data])).toEqual([
    [
      'run.approval_recorded',
      { pause_id, outcome: 'approved', answered_by: 'ann', answer_count: 1, required_approvals: 2 },
    ],
    ['run.resumed', { pause_id, kind: 'approval', outcome: 'approved', answered_by: 'bob' }],
  ]);
});

test('one person counts once, under any key, token or name, and cannot take an answer back', async () => {
  const run = await needingTwo();
  await run.decide(await withToken({ sub: 'id-1', oid: 'Object-1', email: 'Dana@Example.com' }));
  for (const again of [
    await inFinance('id-1'),
    await inFinance('dana@example.com'),
    await withToken({ sub: 'id-2', oid: 'object-1' }),
    await withToken({ sub: 'id-3', upn: 'DANA@example.com' }),
  ]) {
    for (const approved of [true, false])
      expect(outcome(await run.decide(again, { approved }))).toBe('409 already_answered');
    expect((await run.inboxItem(again)).can_answer).toBe(false);
  }
  expect(await run.types()).toEqual(['run.approval_recorded']);

  // The other names are not shown, nor kept once they are of no more use.
  expect(JSON.stringify([await run.pending(bob), await run.audited(bob)])).not.toContain('Example.com');
  await run.decide(bob);
  const [{ answer }] = await service.sql('SELECT answer FROM runfeed.pauses WHERE id = $1', [run.pauseId]);
  expect(answer).not.toMatch(/Example\.com|finance/);
});

test('under exclude_owner, an answer stops counting once its person owns the run', async () => {
  const run = await needingTwo({ exclude_owner: true });
  await run.decide(ann);
  await worker.ok('PUT', `${run.path}/access`, { owner_id: 'ann', shared_with: [] });
  expect((await run.decide(bob)).body.status).toBe('waiting_approval');
  expect(namesIn(await run.pending(bob))).toEqual(['bob']);
});

test('a repeated answer, or pause, gets its first response and counts once', async () => {
  const runId = await worker.startRun();
  const key = { 'idempotency-key': 'once' };
  const pause = () => worker.post(`/runs/${runId}/pauses`, approval(TWO), key);
  const opened = await pause();
  const body = { expected_pause_id: opened.body.pause_id, approved: true };
  const answer = (api) => api.post(`/runs/${runId}/approval`, body, key);
  const first = await answer(ann);
  expect((await answer(ann)).text).toBe(first.text);
  expect((await pause()).text).toBe(opened.text);
  expect((await answer(bob)).body.status).toBe('queued');
  expect((await answer(ann)).text).toBe(first.text);
  expect(namesIn((await worker.claim(runId)).pause)).toEqual(['ann', 'bob']);
});

test('each call needs everyone, one rejection of it is final, and the pause closes once all are settled', async () => {
  const mixed = await needingTwo({ tool_calls: calls('a', 'b', 'c') });
  await mixed.decide(ann, deciding({ a: undefined, b: 'Not b', c: undefined }));
  const { pending_tool_calls } = await mixed.pending(bob);
  expect(pending_tool_calls.map((call) => call.rejected)).toEqual([undefined, true, undefined]);
  await mixed.decide(bob, deciding({ c: 'Not c', b: undefined, a: undefined }));
  const { pause } = await worker.claim(mixed.id);
  expect([pause.outcome, ...pause.tool_calls.map(({ approved, reason }) => [approved, reason])]).toEqual([
    'mixed',
    [true, null],
    [false, 'Not b'],
    [false, 'Not c'],
  ]);

  const early = await needingTwo({ required_approvals: 3, tool_calls: calls('a', 'b') });
  expect((await early.decide(ann, deciding({ a: 'No', b: undefined }))).body.status).toBe('waiting_approval');
  expect((await early.decide(bob, deciding({ a: undefined, b: 'No' }))).body.status).toBe('queued');
  expect((await early.audited()).outcome).toBe('rejected');
});

test('no call is editable, and a refused answer does not count', async () => {
  const run = await needingTwo({ tool_calls: [...calls('a'), { id: 'b', name: 'blind', params: null }] });
  expect((await run.pending(ann)).pending_tool_calls[0].editable).toBe(false);
  const decisions = [
    { call_id: 'a', approved: true, params: { amount: 1 } },
    { call_id: 'b', approved: false },
  ];
  expect(outcome(await run.decide(ann, { decisions }))).toBe('400 invalid_argument');
  expect(outcome(await run.decide(ann))).toBe('409 args_hidden');
  expect(outcome(await run.decide(worker, { approved: false }))).toBe('403 not_an_approver');
  expect((await run.pending()).answers).toEqual([]);
});

test('each answer has its share of the room for one', async () => {
  const run = await needingTwo({ required_approvals: 10, tool_calls: calls(...range(100).map(String)) });
  expect(outcome(await run.decide(ann, { approved: true, reason: 'x'.repeat(2_000) }))).toBe('413 too_large');
  expect(outcome(await run.decide(ann, { approved: true, reason: 'x'.repeat(500) }))).toBe('200');
});

test.each([
  ['expired', (run) => agePause(service, run.pauseId, 60)],
  ['cancelled', (run) => worker.ok('POST', `${run.path}/cancel`, {})],
])('an approval that is %s keeps its answers, and approves nothing', async (ending, end) => {
  const run = await needingTwo({ expires_in_s: 60 });
  await run.decide(ann);
  await end(run);
  expect(outcome(await run.decide(bob))).toBe('409 pause_mismatch');
  const audited = await run.audited(ann);
  expect([audited.outcome, namesIn(audited), audited.tool_calls[0].approved]).toEqual([
    ending,
    ['ann'],
    undefined,
  ]);
  if (ending === 'cancelled') return;
  const { pause } = await worker.claim(run.id);
  expect(pause).toMatchObject({ outcome: 'expired', answered_by: null, tool_calls: [{ approved: false }] });
  expect(namesIn(pause)).toEqual(['ann']);
});

test('reasons are only for those who may see past decisions', async () => {
  const REASON = 'planted reason';
  const reader = await inFinance('reader', { scopes: ['runs:read'] });
  const auditor = await service.root.issue({
    subject: 'auditor',
    scopes: ['runs:read', 'runs:payloads', 'runs:all'],
  });
  const earlier = await service.root.issue({ subject: 'earlier' });
  const run = await waitingRun(worker, { approvers: ['user:earlier'] });
  await run.decide(earlier);
  await worker.claim(run.id);
  run.pauseId = await worker.pause(run.id, approval(TWO));
  const people = [bob, auditor, worker, reader, earlier];
  const feeds = await Promise.all(people.map((api) => api.feed('/live')));
  await run.decide(ann, { approved: true, reason: REASON });

  for (const [at, api] of people.entries()) {
    const activity = await until(() =>
      feeds[at].events.find((item) => item.event_type === 'run.approval_recorded'),
    );
    feeds[at].close();
    const decision = {
      call_id: 'c1',
      approved: true,
      ...([bob, auditor].includes(api) && { reason: REASON }),
    };
    const audited = await run.audited(api, api === auditor ? '?include_payloads=true' : '');
    for (const pause of [await run.pending(api), (await run.inboxItem(api)).pause, activity.pause, audited])
      expect(pause.answers.map(({ decisions }) => decisions)).toEqual([api === earlier ? [] : [decision]]);
    expect(JSON.stringify(await run.events(api))).not.toContain(REASON);
  }

  await run.decide(bob);
  expect(JSON.stringify(await run.audited(cat))).toContain(REASON);
  for (const api of [worker, reader, earlier])
    expect((await run.audited(api)).answers).toMatchObject([
      { answered_by: 'ann', decisions: [] },
      { decisions: [] },
    ]);
});

test('a feed that opens after an answer still shows the pause as pending', async () => {
  const run = await needingTwo();
  await run.decide(ann);
  const feed = await bob.feed(`${run.path}/live`);
  await feed.received(3);
  feed.close();
  expect(feed.events).toEqual(await bob.history(run.id));
  expect(feed.events[1].data.pending_tool_calls[0].params).toEqual({ amount: 40 });
});

test("the audit trail names an answering key's issuer, for a quorum or not", async () => {
  const backend = await service.root.issue({
    subject: 'backend',
    scopes: [...USER_SCOPES, 'runs:all', 'keys:issue'],
  });
  const puppet = await backend.issue({ subject: 'dana', groups: ['finance'] });
  const [two, one] = [await needingTwo(), await needingTwo({ required_approvals: 1 })];
  for (const run of [two, one]) await run.decide(puppet);
  await two.decide(await withToken({ sub: 'erin' }));
  const byKey = { answered_by: 'dana', answered_with_key_id: puppet.keyId, key_issued_by: 'backend' };
  const byToken = { answered_by: 'erin', answered_with_key_id: null, key_issued_by: null };
  expect((await two.audited()).answers).toMatchObject([byKey, byToken]);
  expect((await one.audited()).answers).toMatchObject([byKey]);
});

test('asking again needs the same quorum anew', async () => {
  const run = await needingTwo({ approvers: ['group:finance', 'user:worker'], exclude_owner: true });
  for (const api of [ann, bob]) await run.decide(api);
  const { claim_id } = await worker.claim(run.id);
  const again = await worker.ok(
    'POST',
    `${run.path}/ask-again`,
    { call_ids: ['c1'] },
    { 'runfeed-claim': claim_id },
  );
  expect(again).toMatchObject({ required_approvals: 2, answers: [], exclude_owner: true });
  run.pauseId = again.pause_id;
  expect(outcome(await run.decide(worker))).toBe('403 not_an_approver');
  expect((await run.decide(bob)).body.status).toBe('waiting_approval');
  expect((await run.decide(cat)).body.status).toBe('queued');
  expect(namesIn((await worker.claim(run.id, { resumable: true })).pause)).toEqual(['bob', 'cat']);
});

test('erasing a run leaves none of its answers', async () => {
  const run = await needingTwo();
  await run.decide(ann);
  await service.root.ok('DELETE', run.path);
  for (const table of ['pauses', 'event_chunks', 'run_readers'])
    expect(await service.sql(`SELECT FROM runfeed.${table} WHERE run_id = $1`, [run.id])).toEqual([]);
});

test.each([
  ...[null, 0, 11, 1.5, '2'].map((required_approvals) => [
    { required_approvals },
    'required_approvals must be',
  ]),
  [{ kind: 'paused', approvers: undefined }, 'apply only to an approval'],
  [{ approvers: ['user:ann'] }, 'fewer people'],
  [{ approvers: ['user:ann@example.com', 'user:Ann@Example.com'] }, 'fewer people'],
  [{ approvers: ['user:ann', 'user:worker'], exclude_owner: true }, 'fewer people'],
])('a pause with %j is refused', async (terms, cause) => {
  const runId = await worker.startRun();
  const { status, body } = await worker.post(`/runs/${runId}/pauses`, approval({ ...TWO, ...terms }));
  expect([status, body.detail]).toEqual([400, expect.stringContaining(cause)]);
  expect((await worker.ok('GET', `/runs/${runId}`)).status).toBe('running');
});
