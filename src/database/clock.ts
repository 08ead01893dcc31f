import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { Database } from './database.js';

const READ_EVERY_MS = 1_000;

/** The database's time, for stamping new rows without a query for each. Deadlines are judged by the database itself. */
@Injectable()
export class DatabaseClock {
  /** What to add to `performance.now()`. */
  private offsetMs = -Infinity;
  private readAt = -Infinity;
  private reading: Promise<void> | undefined;

  constructor(private readonly database: Database) {}

  async now(): Promise<Date> {
    if (performance.now() - this.readAt > READ_EVERY_MS)
      await (this.reading ??= this.read().finally(() => (this.reading = undefined)));
    return new Date(performance.now() + this.offsetMs);
  }

  /** The reading was made between the query and its answer. The offset moves only as far as that demands, so a slow answer does not set it back. */
  private async read(): Promise<void> {
    const askedAt = performance.now();
    const [{ ms }] = (await this.database.rows(
      sql`SELECT date_part('epoch', clock_timestamp()) * 1000 AS ms`,
    )) as [{ ms: number }];
    this.readAt = performance.now();
    this.offsetMs = Math.min(Math.max(this.offsetMs, ms - this.readAt), ms - askedAt);
  }
}
