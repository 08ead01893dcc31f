import type pg from 'pg';
import type { Sql } from 'sql-template-tag';
import { QueryFailedError, type DataSource, type QueryRunner } from 'typeorm';
import type { PostgresDriver } from 'typeorm/driver/postgres/PostgresDriver.js';
import { RecurringSql } from './kept-plans.js';

/** A connection from the pool, until `release`. */
export interface Pooled<Connection> {
  connection: Connection;
  release(): unknown;
}

export async function takeRunner(dataSource: DataSource): Promise<Pooled<QueryRunner>> {
  const runner = dataSource.createQueryRunner();
  await runner.connect();
  return { connection: runner, release: () => runner.release() };
}

/** For one statement. Setting up a QueryRunner for each would cost 9% of single appends. */
export async function takeClient(dataSource: DataSource): Promise<Pooled<pg.ClientBase>> {
  const [client, giveBack] = (await (dataSource.driver as PostgresDriver).obtainMasterConnection()) as [
    pg.ClientBase,
    (broken?: Error) => void,
  ];
  let broken: Error | undefined;
  const onError = (error: Error) => (broken = error);
  client.on('error', onError);
  return {
    connection: client,
    release() {
      client.off('error', onError);
      giveBack(broken);
    },
  };
}

/** The embedded database's client keeps no plans. */
type Client = pg.ClientBase & { queryRecurring?(text: string, values: unknown[]): Promise<pg.QueryResult> };

/** Fails as a QueryRunner would. */
export async function rowsOf<Row>(client: Client, statement: Sql): Promise<Row[]> {
  const { text, values } = statement;
  try {
    const kept = statement instanceof RecurringSql ? client.queryRecurring?.(text, values) : undefined;
    return (await (kept ?? client.query(text, values))).rows as Row[];
  } catch (error) {
    throw new QueryFailedError(text, undefined, error as Error);
  }
}
