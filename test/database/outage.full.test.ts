import { setTimeout as sleep } from 'node:timers/promises';
import { startCluster } from '../../tools/postgres-cluster.js';
import { startRelay } from '../../tools/tcp-relay.js';
import { delta, outcome } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { connect } from '../support/postgres.js';
import { spawnService } from '../support/process.js';
import { range, until } from '../support/until.js';

const keep = useCleanup(afterAll);
const LEASE_S = 4;
let cluster, relay, service, owner;

beforeAll(async () => {
  cluster = await keep(startCluster());
  relay = await keep(startRelay(cluster.url));
  service = await keep(spawnService({ env: { DATABASE_URL: relay.url, RUNFEED_STATEMENT_TIMEOUT_S: '2' } }));
  owner = await service.root.issue();
});

const succeeds = (request) => until(async () => (await request()).status < 300, 30_000);
const statusOf = async (runId) => (await owner.get(`/runs/${runId}`)).body.status;

test.each([
  ['crashes', () => cluster.halt({ mode: 'immediate' }), () => cluster.start()],
  ['goes silent', () => relay.silence(), () => relay.restore()],
])(
  'when the database %s, requests get 503 and feeds an error; afterwards nothing is lost',
  async (_, fail, mend) => {
    const [runId, abandoned] = await Promise.all(range(2).map(() => owner.startRun({ lease_s: LEASE_S })));
    const feeds = [await owner.feed(`/runs/${runId}/live`), await owner.feed('/live')];
    const claim = owner.post('/claims', { agent_name: 'none', wait_s: 60 });
    await owner.append(runId, delta('before'));
    await feeds[0].received(2);

    await fail();
    const leasesRunOut = sleep(LEASE_S * 1000 + 500);
    const append = () =>
      owner.post(`/runs/${runId}/events`, { events: [delta('after')] }, { 'idempotency-key': 'k' });
    const refused = await Promise.all([append(), owner.get('/runs'), owner.get('/ready'), claim]);
    expect(refused.map(outcome)).toEqual(Array(4).fill('503 unavailable'));
    expect(outcome(await owner.get('/health'))).toBe('200');
    await Promise.all(feeds.map((feed) => feed.done));
    expect(feeds.map((feed) => feed.end.reason)).toEqual(['error', 'error']);
    await leasesRunOut;

    const mendedAt = Date.now();
    await mend();
    await succeeds(append);
    const resumed = await owner.feed(`/runs/${runId}/live`, { 'last-event-id': feeds[0].end.cursor });
    await owner.finish(runId);
    await resumed.done;
    expect([...feeds[0].indexes, ...resumed.indexes]).toEqual([0, 1, 2, 3]);

    await until(async () => (await statusOf(abandoned)) === 'error');
    const [, ended] = await owner.history(abandoned);
    expect(ended.data.failure_reason).toBe('worker_lost');
    expect(new Date(ended.created_at) - mendedAt).toBeGreaterThanOrEqual(LEASE_S * 1000);
    await until(() => service.root.metric('runfeed_listener_healthy'));
    expect(service.stdout).not.toContain('"level":"error"');
    expect(service.stdout.match(/"level":"warn".*A sweep failed/g)).toHaveLength(1);
  },
);

test('a restart too quick for a sweep to fail still gives workers a full lease', async () => {
  const runId = await owner.startRun({ lease_s: LEASE_S });
  await sleep(2_000);
  const restartedAt = Date.now();
  await cluster.restart();
  await until(async () => (await statusOf(runId)) === 'error');
  expect(new Date((await owner.history(runId))[1].created_at) - restartedAt).toBeGreaterThanOrEqual(
    LEASE_S * 1000,
  );
});

test('an instance that goes silent in mid-transaction does not keep its run locked', async () => {
  const runId = await owner.startRun();
  const observer = await keep(connect(cluster.url));
  const ownRelay = await keep(startRelay(cluster.url));
  const frozen = await keep(
    spawnService({ env: { DATABASE_URL: ownRelay.url, RUNFEED_STATEMENT_TIMEOUT_S: '2' } }),
  );
  await keep({ stop: () => frozen.stop('SIGKILL') });
  let isFrozen = false;
  ownRelay.onSend = (bytes) => {
    if (!bytes.includes('run.cancelled')) return true;
    isFrozen = frozen.child.kill('SIGSTOP');
    return false;
  };
  // A cancel takes a transaction, for the sake of descendants.
  owner
    .on(frozen)
    .post(`/runs/${runId}/cancel`, { force: true })
    .catch(() => undefined);
  await until(() => isFrozen);
  expect(
    await observer.sql('SELECT FROM runfeed.runs WHERE id = $1 FOR UPDATE SKIP LOCKED', [runId]),
  ).toEqual([]);
  await succeeds(() => owner.post(`/runs/${runId}/events`, { events: [delta('taken over')] }));
  expect(await statusOf(runId)).toBe('running');
});

test('SIGTERM while the database is silent still ends feeds, and the process within 10 s', async () => {
  const feed = await owner.feed('/live');
  relay.silence();
  const request = owner.get('/runs');
  const signalledAt = performance.now();
  await Promise.allSettled([service.stop(), request, feed.done]);
  expect(performance.now() - signalledAt).toBeLessThan(10_000);
  expect(feed.end.reason).toBe('shutdown');
});
