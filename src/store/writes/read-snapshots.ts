/** Reading runs as snapshots, under a lock that orders their writes. */
import sql, { raw, type Sql } from 'sql-template-tag';
import type { Queries } from '../../database/database.js';
import { inTenant } from '../../database/tenant-sql.js';
import { RunNotFoundError } from '../../domain/errors.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import type { Snapshot } from '../../runs/rules/snapshot.js';
import { isPaused } from '../../runs/rules/status.js';
import type { StoredRun } from '../../runs/run.entity.js';
import { readPauses } from '../reads/pause-queries.js';
import { RUN_COLUMNS } from '../rows/run-row.js';

const LOCKS = {
  wait: 'FOR NO KEY UPDATE',
  skip: 'FOR NO KEY UPDATE SKIP LOCKED',
  /** Also waits for a child that is being started, and holds up the next. */
  againstChildren: 'FOR UPDATE',
};
export type Lock = keyof typeof LOCKS;

/** Locks the runs that meet a condition on `r`, in the order of their ids. */
export async function lockRuns(session: Queries, condition: Sql, lock: Lock): Promise<Snapshot[]> {
  const rows = await session.rows<StoredRun & { now: Date }>(sql`
    SELECT *, clock_timestamp() AS now FROM (
      SELECT ${RUN_COLUMNS} FROM runfeed.runs r WHERE ${condition} ORDER BY r.id ${raw(LOCKS[lock])}
    ) locked`);
  // A statement of its own: a join would give each pause as it was before the wait for its run's lock.
  const pauses = await readPauses(
    session,
    rows.flatMap((run) => (isPaused(run.status) && run.last_pause_id) || []),
  );
  const pauseOf = new Map(pauses.map((pause) => [pause.run_id, pause]));
  return rows.map(({ now, ...run }) => ({ run, pause: pauseOf.get(run.id), events: [], now }));
}

/** With `skip`, a run that is locked counts as not found. */
export async function lockRun(
  session: Queries,
  tenant: TenantFilter,
  runId: string,
  lock: Lock = 'wait',
): Promise<Snapshot> {
  const [snapshot] = await lockRuns(session, sql`r.id = ${runId} AND ${inTenant(tenant)}`, lock);
  if (!snapshot) throw new RunNotFoundError();
  return snapshot;
}
