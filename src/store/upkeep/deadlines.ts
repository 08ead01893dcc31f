import { Injectable } from '@nestjs/common';
import sql, { type Sql } from 'sql-template-tag';
import { failIfNotStarted, loseWorker } from '../../claims/rules/claim-transitions.js';
import { Database } from '../../database/database.js';
import { catchUp } from '../../pauses/rules/pause-transitions.js';
import type { Transition } from '../../runs/rules/snapshot.js';
import { lockRuns } from '../writes/read-snapshots.js';
import { RunTransactions } from '../writes/run-transactions.js';
import { Backlog } from './backlog.js';

/**
 * Every instance sweeps each second, so a longer silence from all of them was an outage of the whole service. An
 * instance that knows that it was away itself needs less proof.
 */
const OUTAGE_S = { afterBeingAway: 1.5, otherwise: 3 };

/** Expires and escalates pauses, ends runs that nobody claimed, and takes runs from lost workers. Instances that sweep at once skip each other's runs. */
@Injectable()
export class Deadlines {
  /** True until this instance has reached the database, at start and after any failure. */
  private wasAway = true;
  private readonly backlogs: Record<'pauses' | 'escalations' | 'starts' | 'leases', Backlog>;

  constructor(
    private readonly database: Database,
    private readonly transactions: RunTransactions,
  ) {
    this.backlogs = {
      pauses: new Backlog(database),
      escalations: new Backlog(database),
      starts: new Backlog(database),
      leases: new Backlog(database),
    };
  }

  /** Expires some pauses. Returns whether there may be more. */
  expirePauses(): Promise<boolean> {
    const overdue = sql`r.id IN (SELECT run_id FROM runfeed.pauses WHERE outcome IS NULL AND expires_at <= now())`;
    return this.changeSome(this.backlogs.pauses, overdue, (ids) => this.change(ids, catchUp));
  }

  /** Adds the approvers who are due to some pauses. Returns whether there may be more. */
  escalatePauses(): Promise<boolean> {
    const due = sql`r.id IN (SELECT run_id FROM runfeed.pauses WHERE escalates_at <= now())`;
    return this.changeSome(this.backlogs.escalations, due, (ids) => this.change(ids, catchUp));
  }

  /** Ends some runs that are past their `start_by_s`. Returns whether there may be more. */
  endUnstartedRuns(): Promise<boolean> {
    return this.changeSome(this.backlogs.starts, sql`r.start_by <= now()`, (ids) =>
      this.change(ids, failIfNotStarted),
    );
  }

  /** Queues again or ends some runs whose lease has run out. Returns whether there may be more. */
  async endLostRuns(): Promise<boolean> {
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
    const leaseBegan = sql`${uptime.alive_at}::timestamptz - make_interval(secs => r.lease_s)`;
    const lost = sql`
      ${isLeased} AND greatest(r.seen_at, ${uptime.up_since}::timestamptz) < ${leaseBegan} AND (
        SELECT created_at FROM runfeed.event_chunks WHERE run_id = r.id AND left(lines, 4) <> 'run.' ORDER BY last_index DESC LIMIT 1
      ) >= ${leaseBegan} IS NOT TRUE`;
    return this.changeSome(this.backlogs.leases, lost, (ids) => this.change(ids, loseWorker, lost));
  }

  /** Two batches, so that one is worked out while the database has the other. */
  private async changeSome(
    backlog: Backlog,
    isDue: Sql,
    change: (ids: string[]) => Promise<boolean>,
  ): Promise<boolean> {
    const first = await backlog.take(isDue);
    if (first.length === 0) return false;
    const batches = backlog.isEmpty ? [first] : [first, backlog.takeListed()];
    return (await Promise.all(batches.map(change))).includes(true) || !backlog.isEmpty;
  }

  /** Says whether any changed. `isStillDue` is asked once they are locked, as an append may have committed just before that. */
  private change(ids: string[], transition: Transition, isStillDue?: Sql): Promise<boolean> {
    return this.transactions.commit(this.database, async (session, save) => {
      const runs = await lockRuns(session, sql`r.id = ANY(${ids}::uuid[])`, 'skip', isStillDue);
      const changes = runs.map((before) => ({ before, after: transition(before) }));
      await save(changes);
      return changes.some(({ before, after }) => before !== after);
    });
  }
}
