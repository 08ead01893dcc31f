import pg from 'pg';
import { DataSource, type DataSourceOptions } from 'typeorm';
import type { Settings } from '../config/settings.js';
import { boundedClient } from './bounded-client.js';
import { PrimaryPool } from './primary-pool.js';
import { TABLES } from './tables.js';

export const SCHEMA = 'runfeed';

/** How long a statement may wait for a connection or a lock. */
export function waitLimitMs({ statementTimeoutS }: Settings): number {
  return Math.round(statementTimeoutS * 400);
}

/** The variable that says where the database is. */
export function databaseSetting({ databaseUrl }: Settings): 'DATABASE_URL' | 'RUNFEED_DATA_DIR' {
  return databaseUrl === undefined ? 'RUNFEED_DATA_DIR' : 'DATABASE_URL';
}

export const BASE_OPTIONS = {
  type: 'postgres',
  schema: SCHEMA,
  installExtensions: false,
  applicationName: 'runfeed',
  ...TABLES,
} satisfies DataSourceOptions;

/** A DataSource of Runfeed's own, never registered with the host's TypeORM. `unbounded` is for migrations. */
export async function createDataSource(settings: Settings, unbounded = false): Promise<DataSource> {
  if (settings.databaseUrl === undefined) {
    const { embeddedDriver } = await import('./embedded.js');
    return new DataSource({ ...BASE_OPTIONS, driver: await embeddedDriver(settings) }).initialize();
  }
  return new DataSource({
    ...BASE_OPTIONS,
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
