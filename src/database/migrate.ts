import { MigrationExecutor, type DataSource, type QueryRunner } from 'typeorm';
import type { Settings } from '../config/settings.js';
import { databaseSetting, SCHEMA } from './data-source.js';
import { NoSchemaError, StartError } from './start-error.js';

/** Brings the schema up to date, or with `migrate` off only checks it. Safe to race. Returns the migrations that it ran. */
export function migrate(dataSource: DataSource, settings: Settings): Promise<string[]> {
  return dataSource.transaction('READ COMMITTED', async ({ queryRunner }) => {
    const runner = queryRunner as QueryRunner;
    // Held by the transaction, not the session, so that it works through a transaction pooler.
    await runner.query(`SELECT pg_advisory_xact_lock(hashtext('${SCHEMA}.migrations'))`);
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
