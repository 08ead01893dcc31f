import { startCluster } from '../../tools/postgres-cluster.js';
import { startRelay } from '../../tools/tcp-relay.js';
import { outcome } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { connect } from '../support/postgres.js';
import { runfeed, spawnService } from '../support/process.js';
import { range, until } from '../support/until.js';

const keep = useCleanup(afterAll);
const keepForTest = useCleanup(afterEach);
let primary, standby, address, service;

beforeAll(async () => {
  primary = await keep(startCluster());
  await runfeed(['migrate'], { DATABASE_URL: primary.url }).exited;
  standby = await keep(startCluster({ standbyOf: primary.url }));
});
beforeEach(async () => {
  address = await keepForTest(startRelay(primary.url));
  service = await keepForTest(spawnService({ env: { DATABASE_URL: address.url } }));
});

const write = () => service.root.post('/runs', { agent_name: 'billing', tenant_id: 'acme' });
const read = () => service.root.get('/runs');
const ready = () => service.root.get('/ready');
/** Enough at once to use every connection of the pool. */
const outcomesOf = async (request) => [...new Set((await Promise.all(range(30).map(request))).map(outcome))];
const isHearing = async () => (await service.root.metric('runfeed_listener_healthy')) === 1;

test('after the address has led to a standby for a while, every write works and hints arrive again', async () => {
  await until(isHearing);
  address.redirect(standby.url);
  address.cut();
  await until(async () => !(await isHearing()));
  const during = [await outcomesOf(read), await outcomesOf(write), await outcomesOf(ready)];

  address.redirect(primary.url);
  expect(await outcomesOf(write)).toEqual(['201']);
  expect(await outcomesOf(ready)).toEqual(['200']);
  expect(during).toEqual(Array(3).fill(['503 unavailable']));
  await until(isHearing);
  const { sql } = await keepForTest(connect(standby.url));
  expect(await sql("SELECT FROM pg_stat_activity WHERE application_name LIKE 'runfeed%'")).toEqual([]);
  expect(service.stdout).not.toContain('"level":"error"');
});

test('a primary that is made read-only serves reads but is not ready, and takes writes as soon as that is undone', async () => {
  const { sql } = await keepForTest(connect(primary.url));
  await keepForTest({ stop: () => sql('ALTER DATABASE postgres RESET default_transaction_read_only') });
  await sql('ALTER DATABASE postgres SET default_transaction_read_only = on');
  address.cut();
  await until(async () => (await outcomesOf(read)).join() === '200');
  expect(await outcomesOf(write)).toEqual(['503 unavailable']);
  const refused = await ready();
  expect([outcome(refused), refused.body.detail]).toEqual([
    '503 unavailable',
    expect.stringContaining('read-only'),
  ]);

  await sql('ALTER DATABASE postgres RESET default_transaction_read_only');
  await until(async () => (await ready()).status === 200);
  expect(await outcomesOf(write)).toEqual(['201']);
  expect(service.stdout).not.toContain('"level":"error"');
});

test('one refusal takes every connection away from a primary that was demoted with its connections open', async () => {
  const demoted = await keepForTest(startCluster({ standbyOf: primary.url }));
  await demoted.promote();
  address.redirect(demoted.url);
  address.cut();
  await until(async () => (await outcomesOf(write)).join() === '201');

  const { sql } = await keepForTest(connect(demoted.url));
  await sql('ALTER SYSTEM SET default_transaction_read_only = on');
  await sql('SELECT pg_reload_conf()');
  await until(async () => (await sql('SHOW transaction_read_only'))[0].transaction_read_only === 'on');
  address.redirect(primary.url);
  await ready();
  expect(await outcomesOf(write)).toEqual(['201']);
  await until(
    async () =>
      (await sql("SELECT FROM pg_stat_activity WHERE application_name LIKE 'runfeed%'")).length === 0,
  );
  await until(isHearing);
});

test('a start on a standby stops, and says so', async () => {
  const command = runfeed(['keys', 'list'], { DATABASE_URL: standby.url });
  expect(await command.exited).toBe(1);
  expect(command.stderr).toMatch(/^runfeed: .*DATABASE_URL: it leads to a standby.*\n$/);
});
