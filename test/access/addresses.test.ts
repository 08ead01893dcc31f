import { RunStore } from '../../src/index.js';
import { approval, delta, outcome, USER_SCOPES } from '../support/api.js';
import { useService } from '../support/service.js';

const service = useService();
const as = (subject, more) => service.root.issue({ subject, ...more });
const ids = async (api, path) => (await api.ok('GET', path)).items.map((item) => (item.run ?? item).run_id);

test('an e-mail address reaches its runs in any letter case, and is stored as it was sent', async () => {
  const [worker, maya] = [await as('worker'), await as('maya@example.com')];
  const owned = await worker.startRun({ owner_id: 'Maya@Example.com' });
  const shared = await worker.startRun({ shared_with: ['user:MAYA@EXAMPLE.COM'] });
  const named = await worker.startRun();
  const pauseId = await worker.pause(named, approval({ approvers: ['user:mAyA@example.com'] }));

  expect(await ids(maya, '/runs')).toEqual([named, shared, owned]);
  expect(await ids(maya, '/runs?owner_id=MAYA@example.com')).toEqual([owned]);
  expect(await ids(maya, '/pending?can_answer=true')).toEqual([named]);
  expect((await maya.ok('GET', `/runs/${owned}`)).owner_id).toBe('Maya@Example.com');
  expect((await maya.ok('GET', `/runs/${shared}`)).shared_with).toEqual(['user:MAYA@EXAMPLE.COM']);
  expect((await maya.approve(named, pauseId)).status).toBe('queued');
  expect(outcome(await maya.put(`/runs/${owned}/access`, { owner_id: 'worker', shared_with: [] }))).toBe(
    '200',
  );
});

test.each([
  ['Maya', 'maya'],
  ['aBc@clients', 'abc@clients'],
  ['É@example.com', 'é@example.com'],
  ['\u212A@example.com', 'k@example.com'],
])('%s is not %s', async (one, other) => {
  const runId = await (await as(one)).startRun();
  const stranger = await as(other);
  expect(outcome(await stranger.get(`/runs/${runId}`))).toBe('404 run_not_found');
  expect(await ids(stranger, '/runs')).not.toContain(runId);
  expect(await ids(service.root, `/runs?owner_id=${encodeURIComponent(other)}`)).not.toContain(runId);
});

test("a group's name matches exactly, even if it is an address", async () => {
  const runId = await (await as('worker')).startRun({ shared_with: ['group:Team@example.com'] });
  const member = await as('member', { groups: ['team@example.com'] });
  expect(outcome(await member.get(`/runs/${runId}`))).toBe('404 run_not_found');
});

test('a request id and an idempotency key replay under another spelling', async () => {
  const [upper, lower] = [await as('Bot@Example.com'), await as('bot@example.com')];
  const runId = await upper.startRun({ request_id: 'ticket-1' });
  expect(await lower.startRun({ request_id: 'ticket-1' })).toBe(runId);
  for (const api of [upper, lower]) {
    const sent = await api.ok(
      'POST',
      `/runs/${runId}/events`,
      { events: [delta('a')] },
      { 'idempotency-key': 'k' },
    );
    expect(sent.first_sequence_index).toBe(1);
  }
});

test('keys are issued and managed under any spelling', async () => {
  const scopes = [...USER_SCOPES, 'keys:issue'];
  const [upper, lower] = [
    await as('Admin@Example.com', { scopes }),
    await as('admin@example.com', { scopes }),
  ];
  const { keyId } = await upper.issue({ subject: 'ADMIN@example.com' });
  expect(outcome(await lower.delete(`/keys/${keyId}`))).toBe('204');
});

test("erasing an owner's runs takes every spelling", async () => {
  const worker = await as('worker');
  for (const owner_id of ['Leaver@Example.com', 'leaver@example.com']) await worker.startRun({ owner_id });
  expect(await service.app.get(RunStore).eraseRuns('acme', { ownerId: 'LEAVER@example.com' })).toBe(2);
});
