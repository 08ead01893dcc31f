import { randomBytes } from 'node:crypto';
import type pg from 'pg';
import { Sql } from 'sql-template-tag';

/** A plan that was made while a table was small reads all of it, so none is kept for long. */
const KEPT_MS = 5_000;
/** Each takes memory in the backend, and filters combine in many ways. */
const MAX_KEPT = 32;

export class RecurringSql extends Sql {}

/**
 * Marks a read that costs more to plan than to run, and that one plan serves whatever its values. Where a connection
 * leads straight to PostgreSQL, it is planned once for many calls.
 */
export function recurring({ strings, values }: Sql): Sql {
  return new RecurringSql(strings, values);
}

/** One connection's prepared statements. Behind a pooler, whose next backend would not know them, it has none. */
export class KeptPlans {
  private readonly names = new Map<string, string>();
  private isDirect: boolean | undefined;
  private expiresAt = 0;

  constructor(private readonly client: pg.Client) {}

  /** What to prepare the statement as, or undefined to send it whole. */
  async nameOf(text: string): Promise<string | undefined> {
    if (!(this.isDirect ??= await this.leadsToOneBackend())) return undefined;
    const isFull = this.names.size === MAX_KEPT && !this.names.has(text);
    if (isFull || performance.now() > this.expiresAt) await this.forget();
    return this.names.getOrInsertComputed(text, () => randomBytes(8).toString('hex'));
  }

  /** A pooler makes up the process id that it gives to a new connection. */
  private async leadsToOneBackend(): Promise<boolean> {
    const { rows } = await this.client.query<{ pid: number }>('SELECT pg_backend_pid() AS pid');
    return rows[0]?.pid === Reflect.get(this.client, 'processID');
  }

  private async forget(): Promise<void> {
    if (this.names.size > 0) await this.client.query('DEALLOCATE ALL');
    this.names.clear();
    // `pg` remembers the text of each name, and has no call to drop it.
    Object.assign(this.client.connection, { parsedStatements: {} });
    this.expiresAt = performance.now() + KEPT_MS;
  }
}
