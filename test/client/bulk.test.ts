import { randomUUID } from 'node:crypto';
import { AgentWorker } from '../../src/client/index.js';
import { waitForClaim } from '../../src/client/wait-for-claim.js';
import { range, until } from '../support/until.js';
import { problem, useProxiedServer } from './setup.js';

let agent_name, client, handled, stopping, serving;
// First, so that the worker drains while the proxy is still there.
afterEach(() => (stopping.abort(), serving));
const world = useProxiedServer();

beforeEach(() => {
  [agent_name, client, handled, stopping] = [randomUUID(), world.client(), [], new AbortController()];
});

function serve() {
  const echo = (run, { input }) => (handled.push(run.id), input);
  const worker = new AgentWorker(client, { agent_name });
  serving = worker.serve(echo, { concurrency: 32, signal: stopping.signal });
}

const queue = (input, more) =>
  client.createRun({ agent_name, queued: true, request_id: randomUUID(), input, ...more });
const ask = async (input) => (await client.waitForResult((await queue(input)).run_id)).output;
const paths = () => world.proxy.seen.map(({ path }) => path);

test('calls that are made together share their requests, and a lone one uses its own route', async () => {
  await queue('lone');
  expect(paths()).toEqual(['/runs']);
  serve();
  expect(await Promise.all(range(250).map(ask))).toEqual(range(250));
  expect(paths()).toEqual(
    expect.arrayContaining(['starts', 'claims', 'finishes', 'results'].map((name) => `/bulk/${name}`)),
  );
  expect(paths().length).toBeLessThan(250);
});

test('each run is started, handled and finished once, although answers are lost', async () => {
  const counts = new Map();
  world.proxy.fault = ({ path }) => {
    counts.set(path, (counts.get(path) ?? 0) + 1);
    return path.startsWith('/bulk/') && counts.get(path) % 2 === 1 ? 'lose_response' : undefined;
  };
  serve();
  expect(await Promise.all(range(60).map(ask))).toEqual(range(60));
  const { items } = await world.direct.listRuns({ agent_name, limit: 100 });
  expect(handled.sort()).toEqual(items.map(({ run_id }) => run_id).sort());
});

test.each([undefined, null])(
  'a start with the request_id %s is not repeated along with one that has one',
  async (request_id) => {
    world.proxy.inject('lose_response');
    const settled = await Promise.allSettled([queue(1), queue(2, { request_id })]);
    expect(settled).toMatchObject([{ status: 'fulfilled' }, { reason: { code: 'connection_failed' } }]);
    expect((await world.direct.listRuns({ agent_name })).items).toHaveLength(2);
  },
);

test('a claim that failed on its way keeps its key, though its worker has claims to spare', async () => {
  const keys = [];
  const attempt = async (_, { idempotencyKey, onRetry }) => {
    if (keys.push(idempotencyKey) === 1) onRetry();
    return keys.length < 3 ? null : 'won by its twin';
  };
  expect(await waitForClaim(attempt, undefined, () => false)).toBe('won by its twin');
  expect(new Set(keys).size).toBe(1);
});

test('onRetry hears of each failure that is repeated', async () => {
  const heard = [];
  world.proxy.inject('reset', problem(503, 'unavailable'));
  await client.me({ onRetry: ({ code }) => heard.push(code) });
  expect(heard).toEqual(['connection_failed', 'unavailable']);
});

test('a bad call fails alone, with the error of its own route', async () => {
  const settled = await Promise.allSettled([queue(1), queue(2, { max_attempts: 0 })]);
  const alone = await queue(2, { max_attempts: 0 }).catch((error) => error);
  expect(settled).toMatchObject([
    { value: { status: 'queued' } },
    { reason: { code: 'invalid_argument', status: 400, message: alone.message } },
  ]);
});

test('all works behind a proxy that passes no bulk route', async () => {
  world.proxy.fault = ({ path }) => (path.startsWith('/bulk/') ? problem(404, 'not_found') : undefined);
  serve();
  expect(await Promise.all(range(10).map(ask))).toEqual(range(10));
});

test('results that do not fit in one answer all arrive', async () => {
  serve();
  const inputs = range(6).map((at) => `${at}`.repeat(900_000));
  const runs = await Promise.all(inputs.map((input) => queue(input)));
  await until(
    async () => (await world.direct.listRuns({ agent_name, status: ['success'] })).items.length === 6,
  );
  const results = await Promise.all(runs.map(({ run_id }) => client.waitForResult(run_id)));
  expect(results.every(({ output }, at) => output === inputs[at])).toBe(true);
});

test('a signal ends only its own wait, and the last one ends the request', async () => {
  const runs = await Promise.all(range(2).map((input) => queue(input)));
  const stops = runs.map(() => new AbortController());
  const waits = runs.map(({ run_id }, at) =>
    client.waitForResult(run_id, { signal: stops[at].signal }).catch((reason) => reason),
  );
  const request = await until(() => world.proxy.seen.find(({ path }) => path === '/bulk/results'));
  stops[0].abort('first');
  expect(await waits[0]).toBe('first');
  expect(await Promise.race([request.closed, waits[1], world.direct.me().then(() => 'open')])).toBe('open');
  stops[1].abort('second');
  expect(await waits[1]).toBe('second');
  await request.closed;
});
