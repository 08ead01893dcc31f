import { randomBytes } from 'node:crypto';
import { DataSource } from 'typeorm';
import { BASE_OPTIONS } from '../../src/database/data-source.js';
import { Database } from '../../src/database/database.js';
import { outcome } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';
import { connect } from '../support/postgres.js';
import { serve } from '../support/service.js';
import { range } from '../support/until.js';

const keep = useCleanup(afterEach);
let database;
beforeEach(async () => (database = await keep(createDatabase())));

const start = (settings) => keep(serve(settings, { database }));

test('eight instances that start on an empty database all come up, and one of them migrates', async () => {
  const services = await Promise.all(range(8).map(() => start({ statementTimeoutS: 30 })));
  for (const service of services) expect(outcome(await service.root.get('/runs'))).toBe('200');
  expect(services.filter((service) => service.app.get(Database).migrated.length > 0)).toHaveLength(1);
});

test('the entities and the migrated schema do not differ', async () => {
  const service = await start();
  const { dataSource } = service.app.get(Database);
  const { upQueries } = await dataSource.driver.createSchemaBuilder().log();
  expect(upQueries.map(({ query }) => query)).toEqual([]);
  const tables = await service.sql(
    "SELECT tablename FROM pg_tables WHERE schemaname IN ('runfeed', 'public')",
  );
  expect(tables.map(({ tablename }) => tablename).sort()).toEqual(
    [...dataSource.entityMetadatas.map(({ tableName }) => tableName), 'migrations'].sort(),
  );
});

test("the entities' indexes and the migrated ones do not differ, in their predicates either", async () => {
  const drafted = await new DataSource({
    ...BASE_OPTIONS,
    url: (await keep(createDatabase())).url,
  }).initialize();
  await keep({ stop: () => drafted.destroy() });
  await drafted.query('CREATE SCHEMA runfeed');
  await drafted.synchronize();
  // TypeORM cannot describe these: expressions, and an operator class.
  const indexes = `SELECT indexdef FROM pg_indexes WHERE schemaname = 'runfeed'
    AND indexname !~ '^PK_|_pkey$'
    AND indexname NOT IN ('runs_by_owner', 'runs_by_label', 'pauses_by_person', 'keys_revoked', 'keys_expiring', 'keys_confined') ORDER BY indexname`;
  const migrated = await (await start()).sql(indexes);
  expect(migrated.filter(({ indexdef }) => indexdef.includes(' WHERE ')).length).toBeGreaterThan(10);
  expect(await drafted.query(indexes)).toEqual(migrated);
});

test('a schema from a newer version is refused', async () => {
  const service = await start();
  await service.sql(
    "INSERT INTO runfeed.migrations (timestamp, name) VALUES (4102444800000, 'Later4102444800000')",
  );
  await expect(start()).rejects.toThrow('migrated by a newer Runfeed');
});

test('with migrating off, a schema that is behind is refused and a current one is served', async () => {
  await expect(start({ migrate: false })).rejects.toThrow('Run "runfeed migrate"');
  await start();
  expect(outcome(await (await start({ migrate: false })).root.get('/runs'))).toBe('200');
});

test('a role that owns only the schema runfeed is enough, and one without it is told so', async () => {
  const admin = await keep(connect(database.url));
  const role = `role_${randomBytes(6).toString('hex')}`;
  await admin.sql(`CREATE ROLE ${role} LOGIN PASSWORD 'for-tests'`);
  await keep({ drop: () => admin.sql(`DROP OWNED BY ${role} CASCADE; DROP ROLE ${role}`) });
  const databaseUrl = Object.assign(new URL(database.url), { username: role, password: 'for-tests' }).href;
  await expect(start({ databaseUrl })).rejects.toThrow(
    /^Cannot open the database at DATABASE_URL: permission denied/,
  );

  await admin.sql(`CREATE SCHEMA runfeed AUTHORIZATION ${role}`);
  const { root } = await start({ databaseUrl });
  expect((await root.finish(await root.startRun({ tenant_id: null }))).status).toBe('success');
});
