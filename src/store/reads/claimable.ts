import sql, { type Sql } from 'sql-template-tag';
import { needsResumable } from '../../claims/rules/claim-transitions.js';
import type { Queries } from '../../database/database.js';
import { tenantOrNull } from '../../database/tenant-sql.js';
import { isGuest, type Reach } from '../../domain/reach.js';
import { entryKey } from '../../domain/subjects.js';
import { isInTenant, type TenantFilter } from '../../domain/tenant-scope.js';
import type { StoredRun } from '../../runs/run.entity.js';

/** An agent's queued runs, as far as one caller reaches them other than as a guest. */
export interface Queue {
  tenant: TenantFilter;
  reach: Reach;
  agentName: string;
  /** Whether it includes the runs that only a `resumable` claim gets. */
  isResumable: boolean;
}

/** Whether `claimRun` would give out the queued run `r`. */
export const isClaimable = (isResumable: Sql) =>
  sql`(${isResumable} OR NOT (r.started_queued OR r.handed_on)) AND (r.start_by IS NULL OR r.start_by > now())`;

/** Whether the run, just queued, is in the queue for certain. A rule written as code is not asked here. */
export function surelyHolds({ tenant, agentName, isResumable, reach }: Queue, run: StoredRun): boolean {
  if (
    run.agent_name !== agentName ||
    !isInTenant(tenant, run.tenant) ||
    (!isResumable && needsResumable(run))
  )
    return false;
  return !reach.allows && (reach.runId ?? run.id) === run.id && !isGuest(reach, run);
}

/** The same for claims that would win the same runs. Two rules written as code cannot be compared. */
export function queueKey(queue: Queue): string {
  return queue.reach.allows ? crypto.randomUUID() : JSON.stringify(queue);
}

/** All tenants share the query, so it passes over no more than this many of a queue's runs that are not for the caller. */
const MAX_SCANNED = 100;

export interface Newest {
  runId: string;
  /** False if the search gave up at this run, or the reach has an `allows`, which is not applied. */
  isSure: boolean;
}

/** The queues that may hold a run, each with its newest one, in one query. */
export async function newestQueued(queries: Queries, queues: Queue[]): Promise<Map<Queue, Newest>> {
  if (queues.length === 0) return new Map();
  const wanted = queues.map(({ tenant, agentName, reach, isResumable }, place) => ({
    place,
    tenant: tenantOrNull(tenant),
    agent_name: agentName,
    readers: reach.readers?.map(entryKey),
    run_id: reach.runId,
    is_resumable: isResumable,
  }));
  const newest = (ofTenant: Sql) => sql`(
    SELECT r.id, r.place < ${MAX_SCANNED} AS is_sure FROM (
      SELECT r.id, ${isClaimable(sql`q.is_resumable`)} AS is_claimable,
        row_number() OVER (ORDER BY r.status_at DESC ROWS UNBOUNDED PRECEDING) AS place FROM runfeed.runs r
      WHERE r.status = 'queued' AND r.agent_name = q.agent_name AND ${ofTenant} ORDER BY r.status_at DESC
    ) r
    WHERE r.place = ${MAX_SCANNED} OR r.is_claimable AND (q.run_id IS NULL OR r.id = q.run_id)
      AND (q.readers IS NULL OR EXISTS (SELECT FROM runfeed.run_readers x WHERE x.run_id = r.id AND x.reader = ANY(q.readers) AND NOT x.is_guest OFFSET 0))
    LIMIT 1
  )`;
  const rows = await queries.rows<{ place: number; id: string; is_sure: boolean }>(sql`
    SELECT q.place, found.*
    FROM json_to_recordset(${JSON.stringify(wanted)}::text::json) q (place integer, tenant text, agent_name text, readers text[], run_id uuid, is_resumable boolean),
      LATERAL (${newest(sql`q.tenant IS NULL`)} UNION ALL ${newest(sql`r.tenant = q.tenant`)}) found`);
  return new Map(
    rows.map(({ place, id, is_sure }) => {
      const queue = queues[place] as Queue;
      return [queue, { runId: id, isSure: is_sure && !queue.reach.allows }];
    }),
  );
}
