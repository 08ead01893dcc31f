import 'reflect-metadata';
import sql from 'sql-template-tag';
import { Settings } from '../../src/config/settings.js';
import { Database } from '../../src/database/database.js';
import { checked } from '../../src/validation/check.js';
import { startRelay } from '../../tools/tcp-relay.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';
import { connect } from '../support/postgres.js';
import { range, until } from '../support/until.js';

const keep = useCleanup(afterEach);
const POOL_SIZE = 10;
let url, name, admin;

beforeEach(async () => {
  const server = await keep(connect(process.env.TEST_DATABASE_URL));
  await keep({ stop: () => server.sql(`DROP ROLE ${name}`) });
  ({ url } = await keep(createDatabase()));
  name = new URL(url).pathname.slice(1);
  admin = await keep(connect(url));
  // An ordinary role: a superuser has no connection limit, and may cancel anything.
  await admin.sql(`CREATE ROLE ${name} LOGIN PASSWORD 'test'; ALTER DATABASE ${name} OWNER TO ${name}`);
  url = Object.assign(new URL(url), { username: name, password: 'test' }).href;
});

async function open(databaseUrl, statementTimeoutS) {
  const database = await Database.open(
    checked(Settings, { databaseUrl, statementTimeoutS, poolSize: POOL_SIZE }),
  );
  await keep({ stop: () => database.onApplicationShutdown() });
  return database;
}

const outcomeOf = (call) =>
  call.then(
    () => 'served',
    ({ code }) => code,
  );

describe('when the server has no connection to spare', () => {
  const backendsOf = async (database) => {
    const calls = range(60).map(() => database.rows(sql`SELECT pg_backend_pid() AS pid, pg_sleep(0.01)`));
    return new Set((await Promise.all(calls)).map(([{ pid }]) => pid)).size;
  };

  test.each(['ROLE', 'DATABASE'])(
    'for the %s, calls wait for those that are open, and the pool grows later',
    async (limited) => {
      const database = await open(url, 100);
      await admin.sql(`ALTER ${limited} ${name} CONNECTION LIMIT 4`);
      for (let round = 0; round < 3; round++) expect(await backendsOf(database)).toBeLessThanOrEqual(4);

      await admin.sql(`ALTER ${limited} ${name} CONNECTION LIMIT -1`);
      await until(async () => (await backendsOf(database)) === POOL_SIZE);
    },
  );

  test('and none is open, calls are refused without waiting', async () => {
    const database = await open(url, 3_600);
    await admin.sql(`ALTER ROLE ${name} CONNECTION LIMIT 0`);
    await admin.sql('SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = $1', [name]);
    await until(() => database.dataSource.driver.master.open.size === 0);
    const outcomes = await Promise.all(range(30).map(() => outcomeOf(database.rows(sql`SELECT 1`))));
    expect(outcomes).toEqual(Array(30).fill('unavailable'));

    await admin.sql(`ALTER ROLE ${name} CONNECTION LIMIT -1`);
    await database.rows(sql`SELECT 1`);
  });
});

test('behind a pooler that drops cancel requests, statements that time out leave no backend behind', async () => {
  const CANCEL_REQUEST = 80_877_102;
  const relay = await keep(startRelay(url));
  let dropped = 0;
  relay.onSend = (bytes) => !(bytes.length === 16 && bytes.readInt32BE(4) === CANCEL_REQUEST && ++dropped);
  const [database, other] = [await open(relay.url, 2), await open(url, 100)];
  const holder = await keep(connect(url));
  await holder.sql('BEGIN; LOCK runfeed.keys');
  const read = sql`SELECT FROM runfeed.keys`;
  const bystander = outcomeOf(other.rows(read));

  for (let round = 0; round < 2; round++) {
    const outcomes = await Promise.all(range(POOL_SIZE).map(() => outcomeOf(database.rows(read))));
    expect(outcomes).toEqual(Array(POOL_SIZE).fill('unavailable'));
    await until(async () => (await admin.lockWaits()) === 1);
  }
  expect(dropped).toBeGreaterThan(0);
  // Only the holder's and the bystander's are left.
  await until(
    async () => (await admin.sql('SELECT FROM pg_stat_activity WHERE usename = $1', [name])).length === 2,
  );
  await holder.sql('ROLLBACK');
  expect(await bystander).toBe('served');
});
