import sql, { raw, type Sql } from 'sql-template-tag';
import type { Queries } from '../../database/database.js';
import { inTenant } from '../../database/tenant-sql.js';
import { RunNotFoundError } from '../../domain/errors.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import type { Snapshot } from '../../runs/rules/snapshot.js';
import { IS_FINISHED, type StoredRun } from '../../runs/run.entity.js';
import { inputOf } from '../reads/handover.js';
import { PAUSE_BYTES, PAUSE_COLUMNS, toOptionalPause, type MaybePauseRow } from '../rows/pause-row.js';
import { RUN_COLUMNS, toStoredRun } from '../rows/run-row.js';
import type { Target } from './run-transactions.js';

const LOCKS = {
  wait: 'FOR NO KEY UPDATE',
  skip: 'FOR NO KEY UPDATE SKIP LOCKED',
  /** Also waits for a child that is being started, and holds up the next. */
  againstChildren: 'FOR UPDATE',
};
export type Lock = keyof typeof LOCKS;

/** Anything larger is not read in a statement that many runs share. */
export const SMALL_RUN_BYTES = 16 * 1024;
const SMALL = raw(String(SMALL_RUN_BYTES));
const WAITS = raw(`r.status <> 'running' AND NOT r.${IS_FINISHED}`);

/** A run as it was read, with what a write needs to know that it has not changed since. */
export interface Versioned extends Snapshot {
  readonly version: string;
}

type Row = StoredRun &
  MaybePauseRow & { version: string; checkpoint: string | null; started: string | null; now: Date };

/** A snapshot of each run that meets a condition on `r` and `p`, with all that its next claim needs and that is small. */
async function readSnapshots(queries: Queries, condition: Sql): Promise<Versioned[]> {
  const rows = await queries.rows<Row>(sql`
    SELECT ${RUN_COLUMNS}, r.xmin::text AS version, ${PAUSE_COLUMNS}, clock_timestamp() AS now,
      CASE WHEN ${WAITS} AND r.checkpoint_size BETWEEN 1 AND ${SMALL} THEN (
        SELECT checkpoint FROM runfeed.checkpoints WHERE run_id = r.id) END AS checkpoint,
      CASE WHEN ${WAITS} THEN (
        SELECT lines FROM runfeed.event_chunks WHERE run_id = r.id AND last_index = 0 AND octet_length(lines) <= ${SMALL}) END AS started
    FROM runfeed.runs r LEFT JOIN runfeed.pauses p ON p.id = r.last_pause_id AND (p.outcome IS NULL OR r.status = 'queued')
    WHERE ${condition}`);
  return rows.map((row) => ({
    run: toStoredRun(row),
    pause: toOptionalPause(row),
    checkpoint: row.checkpoint ?? undefined,
    input: row.started === null ? undefined : inputOf(row.started),
    events: [],
    now: row.now,
    version: row.version,
  }));
}

/** Without a lock, for writes that are saved only if the run has not changed. It leaves out a run that is large or has the receipt. */
export async function peekAtRuns(queries: Queries, targets: Target[]): Promise<(Versioned | undefined)[]> {
  const keys = targets.flatMap(({ runId, receipt }) =>
    [receipt?.keyHash, receipt?.spelledKeyHash].flatMap((key) =>
      key ? { runId, key: key.toString('hex') } : [],
    ),
  );
  const repeated = sql`ARRAY(
    SELECT k.run_id FROM unnest(${keys.map(({ runId }) => runId)}::uuid[], ${keys.map(({ key }) => key)}::text[]) k (run_id, key)
    WHERE EXISTS (SELECT FROM runfeed.receipts x WHERE x.run_id = k.run_id AND x.key_hash = decode(k.key, 'hex') OFFSET 0))`;
  const snapshots = await readSnapshots(
    queries,
    sql`
    r.id = ANY(${targets.map(({ runId }) => runId)}::uuid[]) AND r.size + ${PAUSE_BYTES} <= ${SMALL}
      AND ${keys.length > 0 ? sql`r.id <> ALL(${repeated})` : sql`true`}`,
  );
  const byId = new Map(snapshots.map((snapshot) => [snapshot.run.id, snapshot]));
  return targets.map(({ runId }) => byId.get(runId));
}

/** Locks the runs that meet a condition on `r`, in the order of their ids. Gives those of them that then meet `afterwards`. */
export async function lockRuns(
  session: Queries,
  condition: Sql,
  lock: Lock,
  afterwards = sql`true`,
): Promise<Versioned[]> {
  const locked = await session.rows<{ id: string }>(
    sql`SELECT r.id FROM runfeed.runs r WHERE ${condition} ORDER BY r.id ${raw(LOCKS[lock])}`,
  );
  // A statement of its own, which sees what was written during the wait for the locks.
  return locked.length === 0
    ? []
    : readSnapshots(session, sql`r.id = ANY(${locked.map(({ id }) => id)}::uuid[]) AND ${afterwards}`);
}

/** With `skip`, a run that is locked counts as not found. */
export async function lockRun(
  session: Queries,
  tenant: TenantFilter,
  runId: string,
  lock: Lock = 'wait',
): Promise<Versioned> {
  const [snapshot] = await lockRuns(session, sql`r.id = ${runId} AND ${inTenant(tenant)}`, lock);
  if (!snapshot) throw new RunNotFoundError();
  return snapshot;
}
