import { isDeepStrictEqual } from 'node:util';
import { startCluster } from '../../tools/postgres-cluster.js';
import { startRelay } from '../../tools/tcp-relay.js';
import { approval, delta, outcome, USER_SCOPES } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { connect } from '../support/postgres.js';
import { runfeed, spawnService } from '../support/process.js';
import { until } from '../support/until.js';

const keep = useCleanup(afterEach);
const UNAVAILABLE = '503 unavailable';
/** Settings under which PostgreSQL would neither wait for the standby, nor say that it had stopped waiting. */
const CARELESS = { synchronous_commit: 'off', client_min_messages: 'error' };
let primary, standby, replication, address, admin, service, user;

async function start(settings, env) {
  primary = await keep(startCluster({ settings: { ...settings, synchronous_standby_names: 'standby' } }));
  replication = await keep(startRelay(primary.url));
  standby = await keep(
    startCluster({ standbyOf: replication.url, settings: { wal_retrieve_retry_interval: 100 } }),
  );
  admin = await keep(connect(primary.url));
  await until(
    async () => (await admin.sql("SELECT FROM pg_stat_replication WHERE sync_state = 'sync'")).length,
  );
  address = await keep(startRelay(primary.url));
  service = await keep(spawnService({ env: { DATABASE_URL: address.url, RUNFEED_POOL_SIZE: '40', ...env } }));
  user = await service.root.issue({ scopes: [...USER_SCOPES, 'runs:erase'] });
}

async function failOver() {
  await primary.halt({ mode: 'immediate' });
  replication.cut();
  await standby.promote();
  address.redirect(standby.url);
  address.cut();
  await until(async () => (await service.root.get('/ready')).status === 200);
}

async function pausedRun(request) {
  const runId = await user.startRun(request);
  return [runId, await user.pause(runId)];
}

async function approvedRun(request) {
  const [runId, pauseId] = await pausedRun(request);
  await user.approve(runId, pauseId);
  return runId;
}

/** Every kind of write, each on a run of its own. Calling one again is its retry. */
async function prepareWrites(round) {
  const keyed =
    (path, body, key = round) =>
    () =>
      user.post(path, body, { 'idempotency-key': key });
  const running = async () => `/runs/${await user.startRun()}`;
  const [asked, pauseId] = await pausedRun();
  const [approved, queued] = [await approvedRun(), await approvedRun({ agent_name: round })];
  const [shared, beating, erased, cancelled] = [
    await running(),
    await running(),
    await running(),
    await running(),
  ];
  const { keyId } = await service.root.issue();
  const writes = {
    create: () => user.post('/runs', { agent_name: 'billing', request_id: round }),
    append: keyed(`${await running()}/events`, { events: [delta('kept')] }),
    pause: keyed(`${await running()}/pauses`, approval()),
    answer: keyed(`/runs/${asked}/approval`, { expected_pause_id: pauseId, approved: true }),
    claim: keyed(`/runs/${approved}/claim`, {}),
    claimNext: keyed('/claims', { agent_name: round }, `${round}-next`),
    finish: keyed(`${await running()}/finish`, { status: 'success' }),
    cancel: keyed(`${await running()}/cancel`, {}),
    cancelWithoutKey: () => user.post(`${cancelled}/cancel`, {}),
    setAccess: () => user.put(`${shared}/access`, { owner_id: 'owner', shared_with: ['user:maya'] }),
    heartbeat: () => user.post(`${beating}/heartbeat`),
    erase: () => user.delete(erased),
    issueKey: () => service.root.post('/keys', { subject: round, tenant_id: 'acme', scopes: ['runs:read'] }),
    revokeKey: () => service.root.delete(`/keys/${keyId}`),
  };
  return { writes, claimed: [approved, queued] };
}

async function sendAll(writes) {
  const sent = Object.entries(writes).map(async ([kind, write]) => [kind, outcome(await write())]);
  return Object.fromEntries(await Promise.all(sent));
}

const each = (writes, expected) => Object.fromEntries(Object.keys(writes).map((kind) => [kind, expected]));
const SUCCESS = expect.stringMatching(/^20[014]$/);

/** Everything that a write changes, apart from the times that upkeep moves. */
async function contentsOf(url) {
  const { sql } = await keep(connect(url));
  return {
    runs: await sql(
      'SELECT id, status, last_sequence_index, shared_with, cancel_requested FROM runfeed.runs ORDER BY id',
    ),
    events: await sql('SELECT run_id, lines FROM runfeed.event_chunks ORDER BY run_id, last_index'),
    keys: await sql(`SELECT id FROM runfeed.keys WHERE subject <> 'during' AND NOT revoked ORDER BY id`),
  };
}

test.each([
  ['usual', {}],
  ['careless', CARELESS],
])(
  'with %s settings, no write or retry succeeds while the standby is cut off, and a failover loses nothing acknowledged',
  async (_, settings) => {
    await start(settings, { RUNFEED_STATEMENT_TIMEOUT_S: '2' });
    const [before, during] = [await prepareWrites('before'), await prepareWrites('during')];
    expect(await sendAll(before.writes)).toEqual(each(before.writes, SUCCESS));
    const acknowledged = await contentsOf(primary.url);

    replication.silence();
    // A write that queues behind a stalled commit is refused unsent, so it can take several rounds for all to be made.
    for (let made; !isDeepStrictEqual(made, (made = await contentsOf(primary.url)));)
      expect(await sendAll(during.writes)).toEqual(each(during.writes, UNAVAILABLE));
    // The last round's retries found their work done: it is on the primary, and only there.
    expect((await user.ok('GET', `/runs/${during.claimed[0]}`)).status).toBe('running');

    await failOver();
    expect(await contentsOf(standby.url)).toEqual(acknowledged);
    expect(await sendAll(during.writes)).toEqual(each(during.writes, SUCCESS));
    for (const runId of [...before.claimed, ...during.claimed]) {
      expect(outcome(await user.post(`/runs/${runId}/claim`, {}))).toBe('409 already_claimed');
      expect((await user.history(runId)).filter((event) => event.event_type === 'run.claimed')).toHaveLength(
        1,
      );
    }
    expect(service.stdout).not.toContain('"level":"error"');
  },
);

test.each(['pg_cancel_backend', 'pg_terminate_backend'])(
  'a wait for the standby that %s ends is no success either, and retries succeed once the standby is back',
  async (end) => {
    await start(CARELESS, { RUNFEED_STATEMENT_TIMEOUT_S: '100' });
    const { writes } = await prepareWrites('during');
    const leaver = await user.startRun({ owner_id: 'leaver' });
    const erase = () =>
      runfeed('erase --tenant acme --owner leaver --yes'.split(' '), { DATABASE_URL: primary.url }).exited;

    /** Ends every wait for the standby until the work is over. */
    async function interrupted(work) {
      let isOver = false;
      const result = work.finally(() => (isOver = true));
      await until(async () => {
        await admin.sql(`SELECT ${end}(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`);
        return isOver;
      });
      return result;
    }

    replication.silence();
    for (let attempt = 0; attempt < 2; attempt++)
      expect(await interrupted(Promise.all([sendAll(writes), erase()]))).toEqual([
        each(writes, UNAVAILABLE),
        1,
      ]);
    expect(outcome(await user.get(`/runs/${leaver}`))).toBe('404 run_not_found');

    replication.restore();
    replication.cut();
    expect(await sendAll(writes)).toEqual({
      ...each(writes, SUCCESS),
      erase: '404 run_not_found',
      revokeKey: '404 not_found',
    });
    expect(await erase()).toBe(0);
    expect(service.stdout).not.toContain('"level":"error"');
  },
);
