import sql, { type Sql } from 'sql-template-tag';
import { RoundRobin } from '../../concurrency/round-robin.js';
import type { Queries } from '../../database/database.js';
import { SIZED_RUN, takeBatch, type SizedRun } from '../rows/run-batch.js';

const MAX_LISTED = 50_000;
/** A listing passes over all that is due, so it is repeated no sooner than this, or than ten times as long as it took. */
const LIST_AGAIN = { afterMs: 500, times: 10 };

/** The runs that one chore is due for. They are taken from each tenant in turn, so that one's thousands do not delay another's one. */
export class Backlog {
  private readonly runs = new RoundRobin<SizedRun>();
  private listAt = 0;

  constructor(private readonly queries: Queries) {}

  get isEmpty(): boolean {
    return this.runs.isEmpty;
  }

  /** The ids of a batch of runs that met a condition on `r` a while ago. */
  async take(isDue: Sql): Promise<string[]> {
    if (this.runs.isEmpty || performance.now() > this.listAt) await this.list(isDue);
    return this.takeListed();
  }

  takeListed(): string[] {
    return takeBatch(() => this.runs.take());
  }

  private async list(isDue: Sql): Promise<void> {
    const began = performance.now();
    try {
      const due = await this.queries.rows<SizedRun>(sql`
        SELECT ${SIZED_RUN} FROM runfeed.runs r WHERE ${isDue} AND r.tenant <> ALL(${this.runs.keys}::text[]) LIMIT ${MAX_LISTED}`);
      for (const run of due) this.runs.add(run.tenant, run);
    } finally {
      const now = performance.now();
      this.listAt = now + Math.max(LIST_AGAIN.afterMs, LIST_AGAIN.times * (now - began));
    }
  }
}
