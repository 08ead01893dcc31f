import { Logger, type OnApplicationShutdown } from '@nestjs/common';
import type pg from 'pg';
import sql, { type Sql } from 'sql-template-tag';
import { QueryFailedError, type DataSource, type EntityManager, type QueryRunner } from 'typeorm';
import { KeyedLimiter } from '../concurrency/keyed-limiter.js';
import type { Settings } from '../config/settings.js';
import { UnavailableError } from '../domain/errors.js';
import type { TenantFilter } from '../domain/tenant-scope.js';
import { connectionTo, explainFailure } from './connect.js';
import { rowsOf, takeClient, takeRunner, type Pooled } from './connections.js';
import {
  databaseSetting,
  embeddedDataSource,
  migratingDataSource,
  servingDataSource,
  waitLimitMs,
} from './data-source.js';
import { DURABLE_COMMIT } from './durable-commit.js';
import { isOutage, READ_ONLY, sqlState } from './failures.js';
import { Lane, type TenantQueries } from './lane.js';
import { migrate } from './migrate.js';
import { StartError } from './start-error.js';

/** Past this many callers using or waiting for a connection, more are refused at once. Unlike a lane's limit, it covers shared work. */
const MAX_CALLERS = 2_000;

/** The query also fails in a transaction that an error has aborted, where COMMIT alone would roll back and succeed. */
const COMMIT = `SELECT ${DURABLE_COMMIT.text}; COMMIT`;

/** TypeORM and the embedded driver each keep a failed statement's values, so logging the error would print any secret among them. */
function dropValues(error: unknown): void {
  if (!(error instanceof QueryFailedError)) return;
  for (const holder of [error, error.driverError as object])
    for (const key of ['parameters', 'params']) Reflect.deleteProperty(holder, key);
}

/** Runs statements: the database itself, or one transaction on it. */
export interface Queries {
  rows<Row>(statement: Sql): Promise<Row[]>;
}

export interface Transactional extends Queries {
  transaction<Result>(work: (session: Session) => Promise<Result>): Promise<Result>;
}

/** One connection. Inside it, use nothing else: the embedded database has only one. */
export class Session implements Queries {
  constructor(private readonly runner: QueryRunner) {}

  get manager(): EntityManager {
    return this.runner.manager;
  }

  async rows<Row>(statement: Sql): Promise<Row[]> {
    return (await this.runner.query(statement.text, statement.values, true)).records as Row[];
  }
}

/**
 * The way to the tables. What one tenant asks for goes through `reading` or `writing`; `rows` and `transaction` are for
 * work that all share, and that bounds itself. An outage or a timeout surfaces as `UnavailableError`.
 */
export class Database implements Transactional, OnApplicationShutdown {
  readonly isEmbedded: boolean;
  private readonly begin: string;
  private readonly mutex: KeyedLimiter;
  private readonly lanes: Record<'reading' | 'writing', Lane>;
  private callers = 0;

  private constructor(
    readonly dataSource: DataSource,
    settings: Settings,
    /** The migrations that opening it ran. */
    readonly migrated: string[],
    /** @internal How to make one more connection, unless it is embedded. Hosts need not have pg's types. */
    readonly connection?: pg.ClientConfig,
  ) {
    this.isEmbedded = settings.databaseUrl === undefined;
    this.mutex = new KeyedLimiter(1, waitLimitMs(settings));
    // The embedded database's one connection is never stuck, only busy.
    const lane = () => new Lane(this, settings.poolSize, this.isEmbedded ? undefined : waitLimitMs(settings));
    this.lanes = { reading: lane(), writing: lane() };
    // The idle timeout frees the locks of an instance that vanished in mid-transaction.
    const limits = `SET LOCAL lock_timeout = ${waitLimitMs(settings)}; SET LOCAL idle_in_transaction_session_timeout = ${Math.round(settings.statementTimeoutS * 2000)}`;
    this.begin = this.isEmbedded ? 'BEGIN' : `BEGIN ISOLATION LEVEL READ COMMITTED; ${limits}`;
  }

  static async open(settings: Settings): Promise<Database> {
    try {
      return await Database.migrateAndConnect(settings);
    } catch (error) {
      if (error instanceof StartError) throw error;
      const reason = `Cannot open the database at ${databaseSetting(settings)}: ${explainFailure(error as Error)}`;
      throw new StartError(reason, { cause: error });
    }
  }

  private static async migrateAndConnect(settings: Settings): Promise<Database> {
    const connection =
      settings.databaseUrl === undefined ? undefined : await connectionTo(settings.databaseUrl, settings);
    const migrating = await (connection ? migratingDataSource(connection) : embeddedDataSource(settings));
    const migrated = await migrate(migrating, settings).catch(async (error: unknown) => {
      await migrating.destroy();
      throw error;
    });
    if (!connection) return new Database(migrating, settings, migrated);

    await migrating.destroy();
    const database = new Database(
      await servingDataSource(connection, settings),
      settings,
      migrated,
      connection,
    );
    const unflushed = await database.rows(sql`SELECT WHERE current_setting('fsync') = 'off'`);
    if (unflushed.length > 0)
      new Logger('Runfeed').warn(
        'PostgreSQL has fsync off, so a crash of its machine can lose acknowledged writes.',
      );
    const strict = await database.rows(
      sql`SELECT WHERE current_setting('transaction_isolation') IN ('repeatable read', 'serializable')`,
    );
    if (strict.length > 0)
      new Logger('Runfeed').warn(
        "Writes cannot share commits, and so are slow. Set default_transaction_isolation to 'read committed' for Runfeed's role.",
      );
    return database;
  }

  rows<Row>(statement: Sql): Promise<Row[]> {
    return this.connected(takeClient, (client) => rowsOf<Row>(client, statement));
  }

  /** For a tenant's reads, and for the batches of its long work. */
  reading(tenant: TenantFilter): TenantQueries {
    return this.lanes.reading.for(tenant);
  }

  /**
   * For a tenant's writes that cannot share a statement. No read takes their connections, but the event loop is one
   * for both lanes: after the tenant has held it long, for whatever work, they too wait out its rest.
   */
  writing(tenant: TenantFilter): TenantQueries {
    return this.lanes.writing.for(tenant);
  }

  /** For TypeORM's own queries. */
  orm<Result>(work: (manager: EntityManager) => Promise<Result>): Promise<Result> {
    return this.connected(takeRunner, (runner) => work(runner.manager));
  }

  transaction<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    return this.connected(takeRunner, async (runner) => {
      try {
        await runner.query(this.begin);
        // As `startTransaction` would, without its extra round trips. Unless TypeORM knows of the transaction, `save`
        // and `transaction` begin one of their own, and their COMMIT ends ours.
        Object.assign(runner, { isTransactionActive: true, transactionDepth: 1 });
        const result = await work(new Session(runner));
        await runner.query(COMMIT);
        return result;
      } catch (error) {
        // A connection that cannot roll back is broken, and has left the pool.
        await runner.query('ROLLBACK').catch(() => undefined);
        throw error;
      }
    });
  }

  /**
   * Resolves once any synchronous standby has all that is committed here. Call it before answering a write from what
   * was only read: that may be the work of an earlier attempt, which the standby never confirmed.
   */
  async awaitStandby(): Promise<void> {
    // Only a commit that wrote something waits. A row lock counts, and this one holds up nobody.
    await this.rows(sql`
      SELECT ${DURABLE_COMMIT} FROM runfeed.migrations
      WHERE current_setting('synchronous_standby_names') <> '' LIMIT 1 FOR KEY SHARE`);
  }

  /** Throws `UnavailableError` unless the database answers and would take a write. It writes nothing. */
  async assertWritable(): Promise<void> {
    await this.rows(sql`SELECT FROM runfeed.migrations WHERE false FOR KEY SHARE`);
  }

  /** For work that locks one row. It waits here, so that a row that stays locked ties up one connection and not the pool. */
  exclusively<Result>(rowId: string, work: () => Promise<Result>): Promise<Result> {
    return this.mutex.run(rowId, work);
  }

  async onApplicationShutdown(): Promise<void> {
    if (this.dataSource.isInitialized) await this.dataSource.destroy();
  }

  private async connected<Connection, Result>(
    take: (dataSource: DataSource) => Promise<Pooled<Connection>>,
    work: (connection: Connection) => Promise<Result>,
  ): Promise<Result> {
    if (this.callers >= MAX_CALLERS) throw new UnavailableError();
    this.callers++;
    let pooled: Pooled<Connection> | undefined;
    try {
      pooled = await take(this.dataSource);
      return await work(pooled.connection);
    } catch (error) {
      dropValues(error);
      if (pooled && !isOutage(error)) throw error;
      const message =
        sqlState(error) === READ_ONLY
          ? 'The database is read-only just now. Try again in a few seconds.'
          : undefined;
      throw new UnavailableError(message, { cause: error });
    } finally {
      this.callers--;
      pooled?.release();
    }
  }
}
