import pg from 'pg';
import { DataSource, type DataSourceOptions, type MigrationInterface } from 'typeorm';
import type { Settings } from '../config/settings.js';
import { boundedClient } from './bounded-client.js';
import { PrimaryPool } from './primary-pool.js';

export const SCHEMA = 'runfeed';

/** The entities and migrations, which the modules that own them supply. */
export interface Tables {
  entities: (new () => object)[];
  migrations: (new () => MigrationInterface)[];
}

/** How long a statement may wait for a connection or a lock. */
export function waitLimitMs({ statementTimeoutS }: Settings): number {
  return Math.round(statementTimeoutS * 400);
}

/** The variable that says where the database is. */
export function databaseSetting({ databaseUrl }: Settings): 'DATABASE_URL' | 'RUNFEED_DATA_DIR' {
  return databaseUrl === undefined ? 'RUNFEED_DATA_DIR' : 'DATABASE_URL';
}

export function baseOptions(tables: Tables) {
  return {
    type: 'postgres',
    schema: SCHEMA,
    installExtensions: false,
    applicationName: 'runfeed',
    ...tables,
  } satisfies DataSourceOptions;
}

/** A DataSource of Runfeed's own, never registered with the host's TypeORM. `unbounded` is for migrations. */
export async function createDataSource(
  settings: Settings,
  tables: Tables,
  unbounded = false,
): Promise<DataSource> {
  if (settings.databaseUrl === undefined) {
    const { embeddedDriver } = await import('./embedded.js');
    return new DataSource({
      ...baseOptions(tables),
      driver: await embeddedDriver(settings),
    }).initialize();
  }
  return new DataSource({
    ...baseOptions(tables),
    driver: unbounded ? pg : { ...pg, Pool: PrimaryPool },
    url: settings.databaseUrl,
    poolSize: settings.poolSize,
    connectTimeoutMS: unbounded ? 10_000 : waitLimitMs(settings),
    extra: {
      keepAlive: true,
      idleTimeoutMillis: 60_000,
      ...(!unbounded && { Client: boundedClient(settings.statementTimeoutS * 1000) }),
    },
  }).initialize();
}
