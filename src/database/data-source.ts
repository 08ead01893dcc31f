import pg from 'pg';
import { DataSource, type DataSourceOptions } from 'typeorm';
import type { Settings } from '../config/settings.js';
import { boundedClient } from './bounded-client.js';
import { CONNECT_WITHIN_MS, OwnClient } from './connect.js';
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

/** A DataSource of Runfeed's own, never registered with the host's TypeORM. */
export async function embeddedDataSource(settings: Settings): Promise<DataSource> {
  const { embeddedDriver } = await import('./embedded.js');
  return new DataSource({ ...BASE_OPTIONS, driver: await embeddedDriver(settings) }).initialize();
}

/** Its statements have no time limit. */
export function migratingDataSource(connection: pg.ClientConfig): Promise<DataSource> {
  return new DataSource({
    ...BASE_OPTIONS,
    driver: pg,
    connectTimeoutMS: CONNECT_WITHIN_MS,
    extra: { ...connection, keepAlive: true, Client: OwnClient },
  }).initialize();
}

export function servingDataSource(connection: pg.ClientConfig, settings: Settings): Promise<DataSource> {
  const Client = boundedClient(settings.statementTimeoutS * 1000);
  return new DataSource({
    ...BASE_OPTIONS,
    driver: { ...pg, Pool: PrimaryPool },
    poolSize: settings.poolSize,
    connectTimeoutMS: waitLimitMs(settings),
    extra: { ...connection, keepAlive: true, idleTimeoutMillis: 60_000, Client },
  }).initialize();
}
