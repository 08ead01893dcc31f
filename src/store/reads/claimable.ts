import sql, { type Sql } from 'sql-template-tag';
import type { Queries } from '../../database/database.js';
import { tenantOrNull } from '../../database/tenant-sql.js';
import type { Reach } from '../../domain/reach.js';
import { entryKey } from '../../domain/subjects.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';

/** An agent's answered runs, as far as one caller reaches them other than as a guest. */
export interface Queue {
  tenant: TenantFilter;
  reach: Reach;
  agentName: string;
}

/** The same for claims that would win the same runs. Two rules written as code cannot be compared. */
export function queueKey(queue: Queue): string {
  return queue.reach.allows ? crypto.randomUUID() : JSON.stringify(queue);
}

/** The queues that hold a run, each with its newest one, in one query. A reach's `allows` is not applied. */
export async function newestQueued(queries: Queries, queues: Queue[]): Promise<Map<Queue, string>> {
  const wanted = queues.map(({ tenant, agentName, reach }, place) => ({
    place,
    tenant: tenantOrNull(tenant),
    agent_name: agentName,
    readers: reach.readers?.map(entryKey),
    run_id: reach.runId,
  }));
  const newest = (ofTenant: Sql) => sql`(
    SELECT r.id FROM runfeed.runs r
    WHERE r.status = 'queued' AND r.agent_name = q.agent_name AND ${ofTenant} AND (q.run_id IS NULL OR r.id = q.run_id)
      AND (q.readers IS NULL OR EXISTS (SELECT FROM runfeed.run_readers x WHERE x.run_id = r.id AND x.reader = ANY(q.readers) AND NOT x.is_guest OFFSET 0))
    ORDER BY r.status_at DESC LIMIT 1
  )`;
  const rows = await queries.rows<{ place: number; newest: string | null }>(sql`
    SELECT q.place, CASE WHEN q.tenant IS NULL THEN ${newest(sql`true`)} ELSE ${newest(sql`r.tenant = q.tenant`)} END AS newest
    FROM json_to_recordset(${JSON.stringify(wanted)}::text::json) q (place integer, tenant text, agent_name text, readers text[], run_id uuid)`);
  return new Map(
    rows.flatMap((row) => (row.newest === null ? [] : [[queues[row.place] as Queue, row.newest]])),
  );
}
