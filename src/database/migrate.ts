import { MigrationExecutor, type DataSource, type QueryRunner } from 'typeorm';
import type { Settings } from '../config/settings.js';
import { databaseSetting, SCHEMA } from './data-source.js';
import { LISTENER_NAME } from './hint-listener.js';
import { NoSchemaError, StartError } from './start-error.js';

/** Brings the schema up to date, or with `migrate` off only checks it. Safe to race. Returns the migrations that it ran. */
export function migrate(dataSource: DataSource, settings: Settings): Promise<string[]> {
  return dataSource.transaction('READ COMMITTED', async ({ queryRunner }) => {
    const runner = queryRunner as QueryRunner;
    // A limit that the role or the server sets for ordinary statements would end a long migration.
    await runner.query('SET LOCAL statement_timeout = 0');
    // Held by the transaction, not the session, so that it works through a transaction pooler.
    await runner.query(`SELECT pg_advisory_xact_lock(hashtext('${SCHEMA}.migrations'))`);
    await assertGranted(runner);
    const executor = new MigrationExecutor(dataSource, runner);
    const done = (await runner.hasTable(`${SCHEMA}.migrations`))
      ? await executor.getExecutedMigrations()
      : [];

    const known = dataSource.migrations.map((migration) => migration.constructor.name);
    if (done.some(({ name }) => !known.includes(name))) {
      throw new StartError('The database was migrated by a newer Runfeed. Upgrade this one.');
    }
    if (done.length === known.length) return [];
    if (!settings.migrate) {
      if (done.length === 0) throw new NoSchemaError(databaseSetting(settings));
      throw new StartError(
        'The database schema is older than this Runfeed. Run "runfeed migrate" to upgrade it, after which older versions ' +
          'cannot start on it; or use the version that your instances run.',
      );
    }
    if (done.length > 0) await assertNoneServing(runner);

    const [{ encoding, has_schema }] = (await runner.query(
      `SELECT current_setting('server_encoding') AS encoding, to_regnamespace('${SCHEMA}') IS NOT NULL AS has_schema`,
    )) as [{ encoding: string; has_schema: boolean }];
    if (encoding !== 'UTF8')
      throw new StartError('DATABASE_URL must name a database with the UTF8 encoding.');
    // IF NOT EXISTS would still ask for the right to create schemas, which a role that owns this one may lack.
    if (!has_schema) await runner.query(`CREATE SCHEMA ${SCHEMA}`);
    return (await executor.executePendingMigrations()).map(({ name }) => name);
  });
}

/** TypeORM takes a table that the role may not use for one that is not there. */
async function assertGranted(runner: QueryRunner): Promise<void> {
  const lacking = (await runner.query(`
    SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege
    WHERE n.nspname = '${SCHEMA}' AND c.relkind = 'r'
      AND NOT (has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, privilege)) LIMIT 1`)) as unknown[];
  if (lacking.length > 0)
    throw new StartError(
      `The role in DATABASE_URL may not use Runfeed's tables. Grant it USAGE on the schema ${SCHEMA} and all its sequences, ` +
        'and SELECT, INSERT, UPDATE and DELETE on all its tables.',
    );
}

/** Only a start checks the schema, so an instance that is running would go on writing in the old format. */
async function assertNoneServing(runner: QueryRunner): Promise<void> {
  const listeners = (await runner.query(
    `SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = '${LISTENER_NAME}'`,
  )) as unknown[];
  if (listeners.length > 0)
    throw new StartError(
      `An older Runfeed is still running on this database. Stop all its instances; if one has vanished, end its connection "${LISTENER_NAME}".`,
    );
}
