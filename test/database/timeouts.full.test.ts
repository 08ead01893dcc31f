import { once } from 'node:events';
import { connect as connectSocket } from 'node:net';
import 'reflect-metadata';
import sql from 'sql-template-tag';
import { Settings } from '../../src/config/settings.js';
import { Database } from '../../src/database/database.js';
import { checked } from '../../src/validation/check.js';
import { delta, outcome } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';
import { connect } from '../support/postgres.js';
import { spawnService } from '../support/process.js';
import { range, until } from '../support/until.js';

const keep = useCleanup(afterAll);
const keepForTest = useCleanup(afterEach);
let database, service, owner, holder, slowHeaders;

beforeAll(async () => {
  database = await keep(createDatabase());
  service = await keep(spawnService(database));
  owner = await service.root.issue();
  // Begun here, so that its wait passes while the other tests run.
  const socket = connectSocket(service.port, '127.0.0.1');
  socket.write('GET /health HTTP/1.1\r\n');
  slowHeaders = once(socket, 'data');
});
beforeEach(async () => (holder = await keepForTest(connect(database.url))));

async function timed(request) {
  const startedAt = performance.now();
  return { outcome: outcome(await request), ms: performance.now() - startedAt };
}
const outcomes = (results) => [...new Set(results.map((result) => result.outcome))];
const slowest = (results) => Math.max(...results.map(({ ms }) => ms));

test('a locked run stalls no other, and its own writes get 503 and store nothing', async () => {
  const [locked, free] = [await owner.startRun(), await owner.startRun()];
  await holder.lockRun(locked);
  const stuck = Promise.all(
    range(15).flatMap(() => [
      timed(owner.post(`/runs/${locked}/events`, { events: [delta('stuck')] })),
      timed(owner.post(`/runs/${locked}/heartbeat`)),
      timed(owner.post(`/runs/${locked}/cancel`)),
    ]),
  );
  await until(() => holder.lockWaits());
  for (const at of range(10)) await owner.append(free, delta(`${at}`));
  await owner.finish(free);
  expect(await owner.history(locked)).toHaveLength(1);
  expect(await holder.lockWaits()).toBeLessThanOrEqual(2);

  expect(outcomes(await stuck)).toEqual(['503 unavailable']);
  expect(slowest(await stuck)).toBeLessThan(10_000);
  await holder.sql('ROLLBACK');
  expect(await owner.append(locked, delta('free'))).toMatchObject({
    first_sequence_index: 1,
    cancel_requested: false,
  });
});

test("a locked run holds up no claim on its agent's queue", async () => {
  const [locked, free] = await Promise.all(range(2).map(() => owner.startRun({ agent_name: 'queue' })));
  for (const runId of [locked, free]) await owner.approve(runId, await owner.pause(runId));
  await holder.lockRun(locked);
  const claim = (wait_s) => owner.post('/claims', { agent_name: 'queue', wait_s });
  expect((await claim()).body.run.run_id).toBe(free);
  expect(outcome(await claim())).toBe('204');

  const waiting = claim(30);
  await until(() => service.root.metric('runfeed_waiting_claims'));
  await holder.sql('ROLLBACK');
  expect((await waiting).body.run.run_id).toBe(locked);
});

test('a write that waits only briefly for a lock succeeds', async () => {
  const runId = await owner.startRun();
  await holder.lockRun(runId);
  const append = owner.append(runId, delta('patient'));
  await until(() => holder.lockWaits());
  await holder.sql('COMMIT');
  expect((await append).first_sequence_index).toBe(1);
});

test('slow statements are cancelled, and requests that find the pool full are refused sooner', async () => {
  await holder.sql('BEGIN; LOCK runfeed.keys');
  const results = await Promise.all(range(100).map(() => timed(service.root.get('/keys'))));
  expect(outcomes(results)).toEqual(['503 unavailable']);
  expect(results.filter(({ ms }) => ms < 4_500).length).toBeGreaterThanOrEqual(90);
  expect(slowest(results)).toBeLessThan(9_000);
  await until(async () => (await holder.lockWaits()) === 0);
  await holder.sql('ROLLBACK');
  expect(outcome(await service.root.get('/keys'))).toBe('200');
});

test('callers beyond 2,000 are refused before any of the others has been served', async () => {
  const crowded = await Database.open(checked(Settings, { ...database.settings, statementTimeoutS: 100 }));
  await keepForTest({ stop: () => crowded.onApplicationShutdown() });
  const settled = [];
  const call = () =>
    crowded.rows(sql`SELECT 1`).then(
      () => 'served',
      ({ code }) => code,
    );
  await Promise.all(range(2_100).map(async () => settled.push(await call())));
  expect(settled).toEqual([...Array(100).fill('unavailable'), ...Array(2_000).fill('served')]);
});

test('appends beyond the queue are refused while it is still stuck, and only accepted ones are stored', async () => {
  const patient = await keepForTest(spawnService(database, { RUNFEED_STATEMENT_TIMEOUT_S: '100' }));
  const api = owner.on(patient);
  const runId = await api.startRun();
  await holder.lockRun(runId);
  const body = JSON.stringify({ events: range(4).map(() => delta('x'.repeat(1_000_000))) });
  const refused = [];
  const requests = range(25).map(async () => {
    const response = await api.post(`/runs/${runId}/events`, body);
    if (response.status === 503) refused.push(response.headers.get('retry-after'));
    return outcome(response);
  });
  await until(() => refused.length >= 9);
  expect(refused).toEqual(Array(9).fill('5'));
  expect(await patient.root.metric('runfeed_append_queue_bytes')).toBeLessThanOrEqual(64 * 1024 * 1024);
  const neighbour = await patient.root.issue({ tenant_id: 'globex' });
  await neighbour.append(await neighbour.startRun(), delta('unaffected'));

  await holder.sql('ROLLBACK');
  expect((await Promise.all(requests)).filter((each) => each === '201')).toHaveLength(16);
  expect((await api.ok('GET', `/runs/${runId}`)).last_sequence_index).toBe(16 * 4);
  await until(async () => (await patient.root.metric('runfeed_append_queue_bytes')) === 0);
});

test('a request whose headers never finish is cut off', async () => {
  expect(String(await slowHeaders)).toMatch(/^HTTP\/1.1 408/);
});
