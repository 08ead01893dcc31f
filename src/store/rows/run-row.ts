import sql, { raw, type Sql } from 'sql-template-tag';
import { isoTime } from '../../domain/iso-time.js';
import type { RunAccess } from '../../domain/reach.js';
import { subjectKey } from '../../domain/subjects.js';
import { isPaused, isTerminal } from '../../runs/rules/status.js';
import { RunEntity, UNREAD_COLUMNS, type StoredRun } from '../../runs/run.entity.js';
import type { Run, Usage, UsageFigure } from '../../wire.js';
import type { ListedRun } from './listed-run.js';

/** The index and the time of a running run's last event. Both are in the row itself for any other run. */
export const LAST_EVENT = raw(`CASE r.status WHEN 'running' THEN (
  SELECT json_build_array(last_index, created_at) FROM runfeed.event_chunks WHERE run_id = r.id ORDER BY last_index DESC LIMIT 1
) END AS last_event`);

const COLUMNS = Object.keys(new RunEntity()).filter(
  (column) => !UNREAD_COLUMNS.some((unread) => unread === column),
);

/** Every statement calls the runs table `r`. */
export const RUN_COLUMNS = raw(`${COLUMNS.map((column) => `r.${column}`).join(', ')}, ${LAST_EVENT.text}`);

export interface WithLastEvent {
  last_event?: [index: number, at: string] | null;
}

/** The run with its appends counted. */
export function upToDate<Row extends Pick<StoredRun, 'last_sequence_index' | 'updated_at'>>(
  row: Row & WithLastEvent,
): Row {
  const [index = -1, at = 0] = row.last_event ?? [];
  if (index <= row.last_sequence_index) return row;
  return {
    ...row,
    last_sequence_index: index,
    updated_at: new Date(Math.max(+new Date(at), +row.updated_at)),
  };
}

/** Without whatever else the statement selected. */
export function toStoredRun(row: StoredRun): StoredRun {
  const [current, run] = [upToDate(row), {} as Record<string, unknown>];
  for (const column of COLUMNS) run[column] = current[column as keyof StoredRun];
  return run as StoredRun;
}

/** One that shares nothing with the requests and answers of the library's callers. */
export function copyOf(run: StoredRun): StoredRun {
  return { ...run, labels: { ...run.labels }, shared_with: [...run.shared_with] };
}

export function ownedBy(subject: string): Sql {
  return sql`runfeed.subject_key(r.owner_id) = ${subjectKey(subject)}`;
}

/** @param figures those of its usage that the reader may see. */
export function toRun(stored: ListedRun, figures: readonly UsageFigure[]): Run {
  const row = upToDate(stored);
  const usage: Usage = {};
  for (const figure of figures) usage[figure] = Number(row[figure]);
  return {
    run_id: row.id,
    tenant_id: row.tenant || null,
    agent_name: row.agent_name,
    status: row.status,
    owner_id: row.owner_id,
    created_by: row.created_by,
    shared_with: row.shared_with,
    labels: row.labels,
    request_id: row.request_id,
    parent_run_id: row.parent_run_id,
    started_queued: row.started_queued,
    pause_id: isPaused(row.status) ? row.last_pause_id : null,
    cancel_requested: row.cancel_requested,
    last_sequence_index: row.last_sequence_index,
    attempt: row.attempt,
    failure_reason: row.failure_reason,
    usage,
    created_at: isoTime(row.created_at),
    updated_at: isoTime(row.updated_at),
    finished_at: isTerminal(row.status) ? isoTime(row.status_at) : null,
  };
}

const ACCESS = [
  'id',
  'tenant',
  'agent_name',
  'owner_id',
  'created_by',
  'shared_with',
  'guests',
  'labels',
  'started_queued',
] as const;
export const ACCESS_COLUMNS = raw(ACCESS.join(', '));
export type AccessRow = Pick<StoredRun, (typeof ACCESS)[number]>;

export function toRunAccess(run: AccessRow): RunAccess {
  const { id, tenant, agent_name, owner_id, created_by, shared_with, guests, labels, started_queued } = run;
  return {
    run_id: id,
    tenant_id: tenant || null,
    agent_name,
    owner_id,
    created_by,
    shared_with,
    guests,
    labels,
    started_queued,
  };
}

export function sizeOf(run: Pick<StoredRun, 'shared_with' | 'guests' | 'labels'>): number {
  const otherFields = 800;
  return Buffer.byteLength(JSON.stringify([run.shared_with, run.guests, run.labels])) + otherFields;
}
