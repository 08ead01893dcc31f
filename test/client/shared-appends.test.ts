import { setImmediate as nextTick } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { AgentWorker, type WorkerOptions } from '../../src/client/index.js';
import { range, until } from '../support/until.js';
import { collect, problem, useProxiedServer } from './setup.js';

const world = useProxiedServer();
const requests = () => world.proxy.seen.filter(({ path }) => path === '/appends');
const numbersOf = async ({ id }: { id: string }) =>
  (await collect(world.direct.follow(id, { include_payloads: true }))).slice(1, -1).map(({ data }) => data.n);

function startRuns(count: number, options: Partial<WorkerOptions> = {}, client = world.client()) {
  const worker = new AgentWorker(client, { agent_name: 'billing', heartbeatMs: 60_000, ...options });
  return Promise.all(range(count).map(() => worker.start()));
}

test('many runs share requests', async () => {
  const runs = await startRuns(40);
  await Promise.all(
    runs.map(async (run) => {
      for (const n of range(5)) await run.append('count', { n }).then(() => run.flush());
      await run.finish();
    }),
  );
  expect(requests().length).toBeLessThanOrEqual(20);
  for (const run of runs) expect(await numbersOf(run)).toEqual(range(5));
});

test('a lone event leaves without waiting for any timer', async () => {
  const send = jest.fn((url: string, init: RequestInit) => fetch(url, init));
  const [run] = await startRuns(1, {}, world.client({ fetch: send }));
  send.mockClear();
  void run.append('count', { n: 0 });
  for (let turns = 0; turns < 100; turns++) await Promise.resolve();
  expect(send).toHaveBeenCalledTimes(1);
  await run.finish();
});

test('requests that hang keep neither heartbeats nor other runs waiting', async () => {
  const [other, ...stuck] = await startRuns(4, { heartbeatMs: 100 });
  let release!: () => void;
  const held = new Promise<void>((resolve) => (release = resolve));
  world.proxy.fault = ({ body }) => (body.includes('"stuck"') ? { until: held } : undefined);
  for (const run of stuck) {
    await run.append('stuck', { n: 0 });
    await until(() => requests().some(({ body }) => hasEvents(body, run.id)));
  }
  await other.append('count', { n: 0 });
  await other.finish();
  await world.direct.cancel(stuck[0].id);
  await until(() => stuck[0].signal.aborted, 5_000);

  release();
  for (const run of stuck.slice(1)) {
    await run.finish();
    expect(await numbersOf(run)).toEqual([0]);
  }
  await stuck[0].finish({ status: 'cancelled' });
});

const hasEvents = (body: string, runId: string) =>
  JSON.parse(body).appends.some((entry) => entry.run_id === runId && entry.events);

test.each([
  ['its response is lost', 'lose_response' as const],
  ['its response is cut short', { afterBytes: 20, then: 'break' as const }],
  ['it never arrives', 'reset' as const],
  ['it gets a 503', problem(503, 'unavailable')],
])("every run's events are stored once when a request is repeated because %s", async (_, fault) => {
  const runs = await startRuns(5);
  world.proxy.inject(fault);
  for (const run of runs) void run.append('count', { n: 0 });
  await until(() => requests().length > 0);
  for (const run of runs) void run.append('count', { n: 1 });
  await Promise.all(runs.map((run) => run.finish()));
  expect(JSON.parse(requests()[0].body).appends).toHaveLength(5);
  for (const run of runs) expect(await numbersOf(run)).toEqual([0, 1]);
});

test('a lost run, a bad event and one that spoils the whole body each stop only their own run', async () => {
  const [lost, bad, spoiling, ...good] = await startRuns(6);
  await world.direct.cancel(lost.id, { force: true });
  world.proxy.fault = ({ body }) => (body.includes('"huge"') ? problem(413, 'too_large') : undefined);
  void bad.append('run.mine');
  void spoiling.append('huge');
  for (const run of [lost, ...good]) void run.append('count', { n: 0 });
  const flushes = await Promise.allSettled([lost, bad, spoiling].map((run) => run.flush()));
  expect(flushes).toMatchObject(
    ['claim_lost', 'invalid_argument', 'too_large'].map((code) => ({ reason: { code } })),
  );
  for (const run of good) {
    await run.finish();
    expect(await numbersOf(run)).toEqual([0]);
  }
  for (const run of [bad, spoiling]) await run.finish({ status: 'cancelled' });
});

test('appendMany repeats a request whose response was lost, and stores it once', async () => {
  const { run_id, claim_id } = await world.direct.createRun({ agent_name: 'billing' });
  world.proxy.inject('lose_response');
  const appends = [{ run_id, claim_id: claim_id!, batch: 1, events: [{ event_type: 'note' }] }];
  expect((await world.client().appendMany({ appends })).results).toMatchObject([{ last_sequence_index: 1 }]);
  expect(requests()).toHaveLength(2);
  expect((await world.direct.getRun(run_id)).last_sequence_index).toBe(1);
});

test('a run that is abandoned between two attempts sends no more', async () => {
  const send = jest.fn((url: string, init: RequestInit) => fetch(url, init));
  const [run] = await startRuns(
    1,
    {},
    world.client({ fetch: send, backoff: { minMs: 9_000, maxMs: 9_000 } }),
  );
  send.mockClear().mockRejectedValue(new TypeError('fetch failed'));
  void run.append('count', { n: 0 });
  await until(() => send.mock.calls.length);
  await nextTick();
  run.abandon();
  await expect(run.flush()).rejects.toThrow('This worker has left the run.');
  expect(send).toHaveBeenCalledTimes(1);
});
