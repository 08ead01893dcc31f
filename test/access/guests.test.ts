import { approval, delta, outcome } from '../support/api.js';
import { useService } from '../support/service.js';

const service = useService();
const EVERY_SCOPE = [
  'runs:read',
  'runs:write',
  'runs:respond',
  'runs:approve',
  'runs:payloads',
  'runs:erase',
];
const FOR_FINANCE = approval({ approvers: ['group:finance'] });
const secretCall = { id: 'c1', name: 'mail', params: { to: 'secret' } };
const OTHER_PAUSES = [
  approval({ tool_calls: [secretCall], reason: 'secret' }),
  approval({ tool_calls: [secretCall], approvers: ['group:legal'], message: 'secret' }),
  { kind: 'client_tool', tool_calls: [{ ...secretCall, execution_params: { to: 'secret too' } }] },
  { kind: 'input', question: 'secret', options: ['secret'] },
  { kind: 'paused', reason: 'secret' },
];
let owner, guest;

beforeAll(async () => {
  owner = await service.root.issue();
  guest = await service.root.issue({ subject: 'controller', groups: ['finance'], scopes: EVERY_SCOPE });
});

/** A running run whose one approval the guest has decided. */
async function visited(request) {
  const runId = await owner.startRun(request);
  await guest.approve(runId, await owner.pause(runId, FOR_FINANCE));
  await owner.claim(runId);
  return runId;
}

const listed = async (api, path, runId) =>
  (await api.ok('GET', path)).items.find((item) => (item.run ?? item).run_id === runId);

test('a named approver finds the run, reads it and decides, and is not added to shared_with', async () => {
  const runId = await owner.startRun();
  await owner.append(runId, delta('hello'));
  expect(outcome(await guest.get(`/runs/${runId}`))).toBe('404 run_not_found');
  const pauseId = await owner.pause(runId, FOR_FINANCE);

  expect(await listed(guest, '/runs', runId)).toMatchObject({ shared_with: [] });
  expect(await listed(guest, '/pending', runId)).toMatchObject({
    can_answer: true,
    pause: { pending_tool_calls: [{ params: { amount: 40 } }] },
  });
  expect((await guest.history(runId)).map(({ data }) => data)).toMatchObject([
    { agent_name: 'billing' },
    { text: 'hello' },
    { pending_tool_calls: [{ params: { amount: 40 } }] },
  ]);
  expect((await guest.approve(runId, pauseId)).status).toBe('queued');
});

test('whatever their scopes, a guest can do nothing else, and a refusal changes nothing', async () => {
  const runId = await visited({ agent_name: 'guarded' });
  const run = `/runs/${runId}`;
  const expected_pause_id = await owner.pause(runId, { kind: 'paused' });
  const before = await owner.history(runId);
  const attempts = [
    ['POST', `${run}/events`, { events: [delta('x')] }],
    ['POST', `${run}/pauses`, approval()],
    ['POST', `${run}/heartbeat`],
    ['POST', `${run}/finish`, { status: 'success' }],
    ['POST', `${run}/claim`, {}],
    ['POST', `${run}/cancel`, {}],
    ['POST', `${run}/resume`, { expected_pause_id }],
    ['POST', `${run}/input`, { expected_pause_id, text: 'x' }],
    ['POST', `${run}/tool-results`, { expected_pause_id, results: [{ call_id: 'c1', success: true }] }],
    ['PUT', `${run}/access`, { owner_id: 'controller', shared_with: [] }],
    ['DELETE', run],
    ['POST', '/runs', { agent_name: 'child', parent_run_id: runId }],
    ...['events', 'pauses', 'live'].map((route) => ['GET', `${run}/${route}?include_payloads=true`]),
  ];
  for (const [method, path, body] of attempts) {
    const { body: problem } = await guest.send(method, path, body);
    expect([path, problem]).toMatchObject([
      path,
      { code: 'forbidden', detail: expect.stringContaining('guest') },
    ]);
  }
  expect(await owner.history(runId)).toEqual(before);

  await owner.ok('POST', `${run}/resume`, { expected_pause_id });
  expect(outcome(await guest.post('/claims', { agent_name: 'guarded', wait_s: 0.2 }))).toBe('204');
});

test.each(OTHER_PAUSES)('another pause shows a guest no argument or word (%#)', async (pause) => {
  const runId = await visited();
  const feeds = [await guest.feed(`/runs/${runId}/live`), await guest.feed('/live')];
  const expected_pause_id = await owner.pause(runId, pause);
  await Promise.all([feeds[0].received(5), feeds[1].received(1)]);
  feeds.forEach((feed) => feed.close());

  const paths = ['pending', 'events', 'pauses'].map((to) => `/runs/${runId}/${to}`);
  const reads = await Promise.all([...paths, '/pending'].map((path) => guest.get(path)));
  for (const { text } of [...feeds, ...reads, await guest.replay(runId)]) {
    expect(text).toContain(expected_pause_id);
    expect(text).not.toContain('secret');
  }
  expect((await listed(guest, '/pending', runId)).can_answer).toBe(false);
  if (pause.kind !== 'approval') return;
  expect(outcome(await guest.post(`/runs/${runId}/approval`, { expected_pause_id, approved: false }))).toBe(
    '403 not_an_approver',
  );
});

test('an approver with whom the run is shared is no guest', async () => {
  const runId = await visited({ shared_with: ['group:finance'] });
  expect(outcome(await guest.post(`/runs/${runId}/cancel`))).toBe('200');
});

test('a change of access drops the guests of closed pauses, and keeps those of the active one', async () => {
  const lawyer = await service.root.issue({ subject: 'lawyer' });
  const runId = await visited();
  const feed = await guest.feed(`/runs/${runId}/live`);
  const pauseId = await owner.pause(runId, approval({ approvers: ['user:lawyer'] }));
  await owner.ok('PUT', `/runs/${runId}/access`, { owner_id: 'owner', shared_with: [] });

  expect(outcome(await guest.get(`/runs/${runId}`))).toBe('404 run_not_found');
  expect([await listed(guest, '/runs', runId), await listed(guest, '/pending', runId)]).toEqual([
    undefined,
    undefined,
  ]);
  await feed.done;
  expect(feed.end.reason).toBe('access_ended');
  expect((await lawyer.approve(runId, pauseId)).status).toBe('queued');
});

test('a member who is left as only a guest loses the feed that they had as a member', async () => {
  const runId = await owner.startRun({ shared_with: ['group:finance'] });
  const feed = await guest.feed(`/runs/${runId}/live?include_payloads=true`);
  await owner.pause(runId, FOR_FINANCE);
  await owner.ok('PUT', `/runs/${runId}/access`, { owner_id: 'owner', shared_with: [] });
  await feed.done;
  expect(feed.end.reason).toBe('access_ended');
});

test('a key that is confined to the run gives a guest no more', async () => {
  const runId = await visited();
  const confined = await service.root.issue({ subject: 'controller', groups: ['finance'], run_id: runId });
  expect(outcome(await confined.post(`/runs/${runId}/cancel`))).toBe('403 forbidden');
});

test("a named approval's past arguments and reasons are for its approvers, runs:audit and runs:payloads", async () => {
  const runId = await owner.startRun();
  const decide = async (api, pause, reason) => {
    const expected_pause_id = await owner.pause(runId, pause);
    await api.ok('POST', `/runs/${runId}/approval`, { expected_pause_id, approved: false, reason });
    await owner.claim(runId);
  };
  await decide(guest, FOR_FINANCE, 'for finance');
  await decide(owner, approval(), 'for any approver');

  const seen = async (api, query = '') =>
    (await api.ok('GET', `/runs/${runId}/pauses${query}`)).items.map(
      ({ tool_calls: [{ params, reason }] }) => params && reason,
    );
  expect(await seen(owner)).toEqual([null, 'for any approver']);
  const admin = await service.root.issue({ subject: 'admin', scopes: [...EVERY_SCOPE, 'runs:all'] });
  expect(await seen(admin)).toEqual([null, 'for any approver']);
  expect(await seen(service.root)).toEqual(['for finance', 'for any approver']);
  expect(await seen(guest)).toEqual(['for finance', null]);
  expect(await seen(admin, '?include_payloads=true')).toEqual(['for finance', 'for any approver']);
});
