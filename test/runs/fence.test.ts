import { approval, delta, outcome } from '../support/api.js';
import { useService } from '../support/service.js';
import { range, until } from '../support/until.js';

const service = useService();
let worker;
beforeAll(async () => (worker = await service.root.issue()));

const keyed = (key) => ({ 'idempotency-key': key });
const under = (claimId, headers) => ({ 'runfeed-claim': claimId, ...headers });
const start = (request, headers) => worker.post('/runs', { agent_name: 'billing', ...request }, headers);
const WRITES = [
  ['events', { events: [delta('late')] }],
  ['heartbeat'],
  ['pauses', approval()],
  ['finish', { status: 'success' }],
];

test("a first worker's writes are refused once a second has claimed, unless they repeat one that committed", async () => {
  const { run_id: runId, claim_id: first } = (await start()).body;
  const append = (claimId, headers) =>
    worker.post(`/runs/${runId}/events`, { events: [delta('a')] }, under(claimId, headers));
  const appended = await append(first, keyed('append'));
  await worker.approve(runId, await worker.pause(runId));
  const { claim_id: second } = await worker.claim(runId);
  const before = await worker.history(runId);

  for (const [route, body] of WRITES) {
    const refusal = await worker.post(`/runs/${runId}/${route}`, body, under(first));
    expect(refusal.body).toMatchObject({ status: 409, code: 'claim_lost', run_status: 'running' });
  }
  expect((await append(first, keyed('append'))).text).toBe(appended.text);
  expect(await worker.history(runId)).toEqual(before);

  const mixed = await Promise.all(range(20).map((at) => append(at % 2 ? first : second)));
  expect(mixed.map(outcome)).toEqual(range(20).map((at) => (at % 2 ? '409 claim_lost' : '201')));
  expect(outcome(await append('not-an-id'))).toBe('400 invalid_argument');
});

test('no read, event or feed shows a claim_id', async () => {
  const feed = await service.root.feed('/live');
  const { run_id: runId, claim_id: first } = (await start()).body;
  await worker.approve(runId, await worker.pause(runId));
  const { claim_id: second } = await worker.claim(runId);
  await feed.received(4);
  feed.close();
  const paths = ['', '/events?include_payloads=true', '/pauses?include_payloads=true'];
  const reads = await Promise.all(
    ['/runs', ...paths.map((to) => `/runs/${runId}${to}`)].map((to) => service.root.get(to)),
  );
  expect(second).not.toBe(first);
  for (const { text } of [feed, ...reads]) expect(text).not.toMatch(new RegExp(`${first}|${second}`));
});

test("a repeated start gets the claim only with the first request's key, and only while that claim lasts", async () => {
  const raced = await Promise.all(range(8).map((at) => start({ request_id: 'once' }, keyed(`start-${at}`))));
  const winners = raced.filter(({ body }) => body.claim_id);
  expect(winners.map(outcome)).toEqual(['201']);
  const { run_id: runId, claim_id } = winners[0].body;
  const retry = () => start({ request_id: 'once' }, keyed(`start-${raced.indexOf(winners[0])}`));
  expect(await retry()).toMatchObject({ status: 200, body: { claim_id } });
  expect((await start({ request_id: 'once' })).body).not.toHaveProperty('claim_id');

  await worker.approve(runId, await worker.pause(runId));
  await worker.claim(runId);
  expect((await retry()).body).not.toHaveProperty('claim_id');
});

test.each([
  ['its lease ran out', (runId) => until(async () => (await worker.history(runId)).length === 5)],
  [
    'a later claim took the run',
    async (runId) => {
      await worker.approve(runId, await worker.pause(runId));
      await worker.claim(runId);
    },
  ],
])("a claim's replay is claim_lost once %s", async (agent_name, lose) => {
  await Promise.all(
    ['own', 'next'].map(async (route) => {
      const runId = await worker.startRun({ agent_name: agent_name + route });
      await worker.approve(runId, await worker.pause(runId));
      const claim = () =>
        route === 'own'
          ? worker.post(`/runs/${runId}/claim`, { lease_s: 2 }, keyed('claim'))
          : worker.post('/claims', { agent_name: agent_name + route, lease_s: 2 }, keyed(runId));
      expect((await claim()).text).toBe((await claim()).text);
      await lose(runId);
      expect(outcome(await claim())).toBe('409 claim_lost');
    }),
  );
});
