import { Injectable } from '@nestjs/common';
import sql, { type Sql } from 'sql-template-tag';
import { Database } from '../../database/database.js';
import { LockedRun } from '../writes/locked-run.js';
import { RunTransactions } from '../writes/run-transactions.js';
import { activePause, end } from '../writes/transitions.js';

/** Sweeps run each second, so a longer silence from every instance was an outage. */
const OUTAGE_S = 3;

/** Expires pauses and ends runs whose worker is lost. Instances that sweep at once skip each other's runs. */
@Injectable()
export class Deadlines {
  /** True until this instance has reached the database, at start and after any failure. */
  private wasAway = true;

  constructor(
    private readonly database: Database,
    private readonly transactions: RunTransactions,
  ) {}

  /** Expires one pause. Returns whether there may be more. */
  expirePause(): Promise<boolean> {
    const overdue = sql`
      SELECT r.id FROM runfeed.pauses p JOIN runfeed.runs r ON r.id = p.run_id
      WHERE p.outcome IS NULL AND p.expires_at <= now() ORDER BY p.expires_at LIMIT 1`;
    return this.changeOne(overdue, activePause);
  }

  /** Ends one run whose lease has run out. Returns whether there may be more. */
  async endLostRun(): Promise<boolean> {
    const isLeased = sql`r.status = 'running' AND r.lease_s IS NOT NULL`;
    const { wasAway } = this;
    this.wasAway = true;
    // Workers cannot renew while the service is down, so every lease starts afresh when it is back.
    const [uptime] = await this.database.rows<{ up_since: Date; alive_at: Date }>(sql`
      UPDATE runfeed.uptime SET alive_at = clock_timestamp(), up_since = CASE
        WHEN ${wasAway} OR alive_at < greatest(clock_timestamp() - make_interval(secs => ${OUTAGE_S}), pg_postmaster_start_time())
        THEN clock_timestamp() ELSE up_since END
      WHERE ${wasAway} OR EXISTS (SELECT FROM runfeed.runs r WHERE ${isLeased}) RETURNING up_since, alive_at`);
    // Measured up to that moment, as an outage may begin between the two statements.
    const lost = sql`
      SELECT r.id FROM runfeed.runs r
      WHERE ${isLeased} AND greatest(r.seen_at, ${uptime?.up_since}::timestamptz) + make_interval(secs => r.lease_s) < ${uptime?.alive_at} LIMIT 1`;
    const ended =
      uptime !== undefined &&
      (await this.changeOne(lost, (run) => end(run, 'error', { failure_reason: 'worker_lost' })));
    this.wasAway = false;
    return ended;
  }

  private async changeOne(selection: Sql, apply: (run: LockedRun) => unknown): Promise<boolean> {
    // Nearly always there is nothing, which takes no transaction to learn.
    if ((await this.database.rows(selection)).length === 0) return false;
    return this.transactions.commit(async (session) => {
      const [row] = await session.rows<{ id: string }>(sql`${selection} FOR NO KEY UPDATE OF r SKIP LOCKED`);
      if (!row) return [undefined, false];
      const run = await LockedRun.lock(session, null, row.id);
      await apply(run);
      await run.save();
      return [run, true];
    });
  }
}
