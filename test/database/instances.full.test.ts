import { setTimeout as sleep } from 'node:timers/promises';
import { startRelay } from '../../tools/tcp-relay.js';
import { approval, delta, outcome } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';
import { followInLockstep } from '../support/lockstep.js';
import { connect } from '../support/postgres.js';
import { spawnService } from '../support/process.js';
import { range, until } from '../support/until.js';

const keep = useCleanup(afterAll);
const keepForTest = useCleanup(afterEach);
let database, a, b, relay, onA, onB;

beforeAll(async () => {
  database = await keep(createDatabase());
  relay = await keep(startRelay(database.url));
  const env = { RUNFEED_MAX_FOLLOWERS_PER_TENANT: 'none' };
  [a, b] = await Promise.all([
    keep(spawnService(database, env)),
    keep(spawnService(database, { ...env, DATABASE_URL: relay.url })),
  ]);
  onA = await a.root.issue();
  onB = onA.on(b);
  await until(() => b.root.metric('runfeed_listener_healthy'));
});

const either = (at) => (at % 2 ? onA : onB);
const types = async (runId) => (await onA.history(runId)).map((event) => event.event_type);
const race = (count, path, body, headers) =>
  Promise.all(range(count).map((at) => either(at).post(path, body, headers)));

test('events and answers reach the other instance by hint, well ahead of its poll each second', async () => {
  expect(await followInLockstep({ writer: onA, reader: onB, readerRoot: b.root })).toBeLessThan(300);
});

test('idle database load does not grow with followers, keys or waiting claims', async () => {
  async function watch(runs, followersEach) {
    const user = (await a.root.issue()).on(b);
    const runIds = await Promise.all(range(runs).map(() => user.startRun()));
    const paths = ['/live', ...runIds.map((runId) => `/runs/${runId}/live`)];
    const feeds = await Promise.all(paths.flatMap((path) => range(followersEach).map(() => user.feed(path))));
    const claims = runIds.map((runId) =>
      user.pause(runId).then(() => user.post(`/runs/${runId}/claim`, { wait_s: 60 })),
    );
    await keepForTest({
      async stop() {
        feeds.forEach((feed) => feed.close());
        await Promise.all([...runIds.map((runId) => user.post(`/runs/${runId}/cancel`)), ...claims]);
      },
    });
  }
  async function messagesWhileIdle(waitingClaims) {
    await until(async () => (await b.root.metric('runfeed_waiting_claims')) === waitingClaims);
    let messages = 0;
    relay.onSend = () => void messages++;
    await sleep(3_000);
    relay.onSend = undefined;
    return messages;
  }

  await watch(1, 1);
  const few = await messagesWhileIdle(1);
  for (let user = 0; user < 20; user++) await watch(3, 5);
  const many = await messagesWhileIdle(61);
  expect(await b.root.metric('runfeed_followers')).toBe(402);
  expect(few).toBeGreaterThan(0);
  expect(many).toBeLessThan(2 * few);
});

test('a feed or a waiting claim ends within 5 s of losing access on the other instance', async () => {
  const losses = [
    ['access_ended', 401, (guest) => a.root.ok('DELETE', `/keys/${guest.keyId}`)],
    [
      'access_ended',
      404,
      (_, runId) => onA.ok('PUT', `/runs/${runId}/access`, { owner_id: 'owner', shared_with: [] }),
    ],
    ['access_ended', 404, (_, runId) => a.root.ok('DELETE', `/runs/${runId}`)],
    [
      'access_ended',
      401,
      async (guest) => sleep(new Date((await guest.ok('GET', '/me')).expires_at) - Date.now()),
      4,
    ],
  ];
  await Promise.all(
    losses.map(async ([reason, status, lose, expires_in_s]) => {
      const runId = await onA.startRun({ shared_with: ['user:guest'] });
      await onA.pause(runId);
      const guest = (await a.root.issue({ subject: 'guest', expires_in_s })).on(b);
      const claim = guest.post(`/runs/${runId}/claim`, { wait_s: 60 });
      const feed = await guest.feed(`/runs/${runId}/live`);
      await feed.received(2);
      await lose(guest, runId);
      const lostAt = performance.now();
      await Promise.all([feed.done, claim]);
      expect(performance.now() - lostAt).toBeLessThan(5_000);
      expect(feed.end).toEqual({ reason, cursor: 1 });
      expect((await claim).status).toBe(status);
      await until(async () => (await guest.get(`/runs/${runId}`)).status === status, 5_000);
    }),
  );
});

test('of 50 racing answers one wins, and sent again at the next pause they change nothing', async () => {
  const runId = await onA.startRun();
  const expected_pause_id = await onA.pause(runId);
  const answerAll = () =>
    Promise.all(
      range(50).map((at) =>
        either(at).post(`/runs/${runId}/approval`, { expected_pause_id, approved: at % 4 < 2 }),
      ),
    );

  const outcomes = (await answerAll()).map(outcome);
  expect(outcomes.toSorted()).toEqual(['200', ...Array(49).fill('409 pause_mismatch')]);
  const claims = await race(10, `/runs/${runId}/claim`, {});
  expect(claims.map(outcome).sort()).toEqual(['200', ...Array(9).fill('409 already_claimed')]);
  const { pause } = claims.find((claim) => claim.status === 200).body;
  expect(pause.outcome).toBe(outcomes.indexOf('200') % 4 < 2 ? 'approved' : 'rejected');

  const nextPauseId = await onA.pause(runId);
  expect((await answerAll()).map(outcome)).toEqual(Array(50).fill('409 pause_mismatch'));
  expect((await onB.ok('GET', `/runs/${runId}/pending`)).pause_id).toBe(nextPauseId);
  expect(await types(runId)).toEqual([
    'run.started',
    'run.paused',
    'run.resumed',
    'run.claimed',
    'run.paused',
  ]);
});

test('requests that race with one idempotency key all get the same answer, and write once', async () => {
  async function once(path, body, key) {
    const responses = await race(12, path, body, key && { 'idempotency-key': key });
    expect(responses.filter(({ status }) => status > 201).map(outcome)).toEqual([]);
    expect(new Set(responses.map(({ text }) => text)).size).toBe(1);
    return responses[0].body;
  }
  const { run_id } = await once('/runs', { agent_name: 'twins', request_id: 'r1' }, 'start');
  for (const at of range(10))
    await once(`/runs/${run_id}/events`, { events: [delta(`${at}`)] }, `append-${at}`);
  const { pause_id } = await once(`/runs/${run_id}/pauses`, approval(), 'pause');
  await once(`/runs/${run_id}/approval`, { expected_pause_id: pause_id, approved: true }, 'answer');
  const other = await onA.startRun({ agent_name: 'twins' });
  await onA.approve(other, await onA.pause(other));
  expect((await once('/claims', { agent_name: 'twins' }, 'claim')).run.run_id).toBe(run_id);
  await once(`/runs/${run_id}/finish`, { status: 'success' }, 'finish');

  expect(await types(run_id)).toHaveLength(15);
  expect((await onB.ok('GET', `/runs/${other}`)).status).toBe('queued');
});

test('appends to one run from both instances get the indexes that they were told, with no gap', async () => {
  const runId = await onA.startRun();
  const feeds = await Promise.all([onA, onB].map((api) => api.feed(`/runs/${runId}/live`)));
  const told = [undefined];
  await Promise.all(
    range(8).map(async (writer) => {
      for (const at of range(25))
        told[(await either(writer).append(runId, delta(`${writer}/${at}`))).first_sequence_index] =
          `${writer}/${at}`;
    }),
  );
  for (const feed of feeds) {
    await feed.received(201);
    feed.close();
    expect(feed.indexes).toEqual(range(201));
    expect(feed.events.map((event) => event.data.text)).toEqual(told);
  }
});

test('sweeps on both instances expire each pause, and end each lost run, exactly once', async () => {
  const lost = await Promise.all(range(40).map((at) => either(at).startRun({ lease_s: 1 })));
  const expired = await Promise.all(range(40).map((at) => either(at).startRun()));
  await Promise.all(expired.map((runId) => onA.pause(runId, approval({ expires_in_s: 1 }))));
  for (const [runIds, status, log] of [
    [lost, 'error', ['run.started', 'run.error']],
    [expired, 'queued', ['run.started', 'run.paused', 'run.resumed']],
  ]) {
    for (const runId of runIds)
      await until(async () => (await onB.ok('GET', `/runs/${runId}`)).status === status);
    for (const runId of runIds) expect(await types(runId)).toEqual(log);
  }
  expect(a.stdout + b.stdout).not.toContain('"level":"error"');
});

test('instances that keep starting do not keep a lease alive', async () => {
  const runId = await onA.startRun({ lease_s: 4 });
  const isLost = async () => (await types(runId)).includes('run.error');
  const giveUpAt = Date.now() + 15_000;
  while (!(await isLost()) && Date.now() < giveUpAt) {
    const starting = await Promise.all(
      range(2).map((at) => sleep(at * 700).then(() => spawnService(database))),
    );
    await Promise.all(starting.map((instance) => instance.stop()));
  }
  expect(await isLost()).toBe(true);
});

describe('a transaction that is held open past a later one', () => {
  test.each([
    ['commits', 'SELECT 1', '200'],
    [
      'rolls back',
      "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND objid = 16 AND NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
      '503 unavailable',
    ],
  ])('and then %s makes no reader skip anything', async (_, ending, expected) => {
    const [slow, quick, last] = [await onA.startRun(), await onA.startRun(), await onA.startRun()];
    const holder = await keepForTest(connect(database.url));
    await holder.sql(`
      CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(16); RETURN NULL; END';
      CREATE TRIGGER hold AFTER INSERT ON runfeed.activity FOR EACH ROW WHEN (NEW.run_id = '${slow}') EXECUTE FUNCTION hold();
      SELECT pg_advisory_lock(16)`);
    const live = await onB.feed('/live');
    const held = onA.post(`/runs/${slow}/finish`, { status: 'success' });
    await until(() => holder.lockWaits());
    await onA.finish(quick);
    await live.received(1);

    await holder.sql(ending);
    if (expected !== '200') await held;
    await holder.sql('SELECT pg_advisory_unlock(16)');
    expect(outcome(await held)).toBe(expected);
    await holder.sql('DROP FUNCTION hold CASCADE');
    await onA.finish(last);

    const rest = expected === '200' ? [slow, last] : [last];
    const resumed = await onA.feed('/live', { 'last-event-id': live.frames[1].id });
    await Promise.all([live.received(1 + rest.length), resumed.received(rest.length)]);
    expect(live.events.map(({ run }) => run.run_id)).toEqual([quick, ...rest]);
    expect(resumed.events.map(({ run }) => run.run_id)).toEqual(rest);
    [live, resumed].forEach((feed) => feed.close());
  });
});

test('SIGTERM with 50 readers, one stalled, is a prompt exit, and all resume elsewhere with no gap', async () => {
  const leaving = await keepForTest(spawnService(database));
  const runId = await onA.startRun();
  const path = `/runs/${runId}/live`;
  const bulk = { event_type: 'bulk', data: { filler: 'x'.repeat(1_000_000) } };
  const stalled = await leaving.root.feed(`${path}?include_payloads=true`);
  stalled.response.pause();
  const readers = await Promise.all(range(49).map(() => onA.on(leaving).feed(path)));
  for (let megabytes = 0; megabytes < 24; megabytes++) await onA.append(runId, bulk);

  let exitCode;
  const signalledAt = performance.now();
  void leaving.stop().then((code) => (exitCode = code));
  while (exitCode === undefined) await onA.append(runId, delta('during'));
  expect(exitCode).toBe(0);
  expect(performance.now() - signalledAt).toBeLessThan(5_000);
  const { last_sequence_index } = await onA.finish(runId);

  stalled.response.resume();
  for (const feed of [stalled, ...readers]) {
    await feed.done;
    const cursor = feed.indexes.at(-1);
    expect(feed.end).toEqual(feed === stalled ? undefined : { reason: 'shutdown', cursor });
    const resumed = await onB.feed(path, cursor === undefined ? {} : { 'last-event-id': cursor });
    await resumed.done;
    expect([...feed.indexes, ...resumed.indexes]).toEqual(range(last_sequence_index + 1));
  }
});
