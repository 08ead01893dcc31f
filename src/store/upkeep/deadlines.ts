import { Injectable } from '@nestjs/common';
import sql, { type Sql } from 'sql-template-tag';
import { Database } from '../../database/database.js';
import { EVERY_TENANT } from '../../domain/tenant-scope.js';
import { expireIfDue } from '../../pauses/rules/pause-transitions.js';
import { loseWorker } from '../../runs/rules/run-transitions.js';
import type { Transition } from '../../runs/rules/snapshot.js';
import { lockRun } from '../writes/lock-runs.js';
import { RunTransactions } from '../writes/run-transactions.js';

/**
 * Every instance sweeps each second, so a longer silence from all of them was an outage of the whole service. An
 * instance that knows that it was away itself needs less proof.
 */
const OUTAGE_S = { afterBeingAway: 1.5, otherwise: 3 };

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
    return this.changeOne(overdue, expireIfDue);
  }

  /** Ends one run whose lease has run out. Returns whether there may be more. */
  async endLostRun(): Promise<boolean> {
    const isLeased = sql`r.status = 'running' AND r.lease_s IS NOT NULL`;
    const outageS = this.wasAway ? OUTAGE_S.afterBeingAway : OUTAGE_S.otherwise;
    this.wasAway = true;
    // Workers cannot renew while the service is down, so every lease starts afresh when it is back.
    const [uptime] = await this.database.rows<{ up_since: Date; alive_at: Date }>(sql`
      UPDATE runfeed.uptime SET alive_at = clock_timestamp(), up_since = CASE
        WHEN alive_at < greatest(clock_timestamp() - make_interval(secs => ${outageS}), pg_postmaster_start_time())
        THEN clock_timestamp() ELSE up_since END
      WHERE EXISTS (SELECT FROM runfeed.runs r WHERE ${isLeased}) RETURNING up_since, alive_at`);
    this.wasAway = false;
    if (!uptime) return false;
    // Measured up to that moment, as an outage may begin between the two statements.
    const lost = sql`
      SELECT r.id FROM runfeed.runs r
      WHERE ${isLeased} AND greatest(r.seen_at, ${uptime.up_since}::timestamptz) + make_interval(secs => r.lease_s) < ${uptime.alive_at} LIMIT 1`;
    return this.changeOne(lost, loseWorker);
  }

  private async changeOne(selection: Sql, transition: Transition): Promise<boolean> {
    // Nearly always there is nothing, which takes no transaction to learn.
    if ((await this.database.rows(selection)).length === 0) return false;
    return this.transactions.commit(async (session, save) => {
      const [row] = await session.rows<{ id: string }>(sql`${selection} FOR NO KEY UPDATE OF r SKIP LOCKED`);
      if (!row) return false;
      const before = await lockRun(session, EVERY_TENANT, row.id);
      await save([{ before, after: transition(before) }]);
      return true;
    });
  }
}
