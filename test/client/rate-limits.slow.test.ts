import { AgentWorker } from '../../src/client/index.js';
import { range, until } from '../support/until.js';
import { collect, problem, refund, useProxiedServer } from './setup.js';

const world = useProxiedServer();
const limited = problem(429, 'rate_limited', { 'retry-after': '0' });
const appends = () => world.proxy.seen.filter(({ path }) => path === '/appends');
const worker = (heartbeatMs = 60_000) =>
  new AgentWorker(world.client(), { agent_name: 'billing', heartbeatMs });

test('a call that is not safe to repeat waits out a 429, and nothing else', async () => {
  const create = (options = {}) => world.client().createRun({ agent_name: 'once' }, options);
  world.proxy.inject(limited, limited);
  await create();
  world.proxy.inject(limited, problem(503, 'unavailable'));
  await expect(create()).rejects.toMatchObject({ code: 'unavailable' });
  world.proxy.inject(limited);
  await expect(create({ retryForMs: 0 })).rejects.toMatchObject({ code: 'rate_limited', status: 429 });
  expect(world.proxy.seen).toHaveLength(6);
});

test('a worker and a follower get through though every request is refused once', async () => {
  world.proxy.fault = () => (world.proxy.seen.length % 2 === 1 ? limited : undefined);
  const run = await worker().start();
  await run.append('count', { n: 1 });
  const { pause_id } = await run.pause(refund);
  await world.direct.decide(run.id, { expected_pause_id: pause_id, approved: true });
  await (await worker().claim(run.id))!.run.finish();
  const types = (await collect(world.client().follow(run.id))).map((event) => event.event_type);
  expect(types.filter((type) => type === 'count')).toHaveLength(1);
  expect(world.proxy.seen).toHaveLength(12);
});

test('after a 429, appends gather into one request', async () => {
  const agent = worker();
  const runs = await Promise.all(range(20).map(() => agent.start()));
  world.proxy.inject(limited);
  await Promise.all(runs.map((run) => run.append('count').then(() => run.flush())));
  expect(appends().map(({ body }) => JSON.parse(body).appends.length)).toEqual([20, 20]);
  await Promise.all(runs.map((run) => run.finish()));
});

test('a heartbeat that gets a 429 goes again without waiting for the next, or for a long Retry-After', async () => {
  const client = world.client();
  const { run_id: runId, claim_id: claimId } = await client.createRun({ agent_name: 'billing' });
  world.proxy.inject(problem(429, 'rate_limited', { 'retry-after': '3600' }));
  expect(await client.sharedAppends.heartbeat({ runId, claimId: claimId! }, 60_000)).toEqual({
    cancel_requested: false,
  });
});

test('refused heartbeats do not stop the work', async () => {
  const run = await worker(50).start();
  world.proxy.inject(limited);
  await until(() => appends().length > 1);
  expect(run.signal.aborted).toBe(false);
  await run.finish();
});

test('a worker that stops waiting still finds the claim that it won, behind a 429', async () => {
  const run = await worker().start();
  const { pause_id } = await run.pause(refund);
  await world.direct.decide(run.id, { expected_pause_id: pause_id, approved: true });
  world.proxy.inject('swallow_response', limited);
  const stop = new AbortController();
  const claiming = worker().claim(run.id, { signal: stop.signal });
  await until(async () => (await world.direct.getRun(run.id)).status === 'running');
  stop.abort();
  await (await claiming)!.run.finish();
});
