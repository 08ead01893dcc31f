import sql, { raw, type Sql } from 'sql-template-tag';
import type { RunAccess } from '../../domain/reach.js';
import { subjectKey } from '../../domain/subjects.js';
import { isPaused } from '../../runs/rules/status.js';
import { RunEntity, UNREAD_COLUMNS, type StoredRun } from '../../runs/run.entity.js';
import type { Run } from '../../wire.js';

/** Every statement calls the runs table `r`. */
export const RUN_COLUMNS = raw(
  Object.keys(new RunEntity())
    .flatMap((column) => (UNREAD_COLUMNS.some((unread) => unread === column) ? [] : `r.${column}`))
    .join(', '),
);

export function ownedBy(subject: string): Sql {
  return sql`runfeed.subject_key(r.owner_id) = ${subjectKey(subject)}`;
}

export function toRun(row: StoredRun): Run {
  return {
    run_id: row.id,
    tenant_id: row.tenant || null,
    agent_name: row.agent_name,
    status: row.status,
    owner_id: row.owner_id,
    shared_with: row.shared_with,
    labels: row.labels,
    request_id: row.request_id,
    parent_run_id: row.parent_run_id,
    pause_id: isPaused(row.status) ? row.last_pause_id : null,
    cancel_requested: row.cancel_requested,
    last_sequence_index: row.last_sequence_index,
    created_at: row.created_at.toISOString(),
    updated_at: row.updated_at.toISOString(),
  };
}

export function toRunAccess(run: StoredRun): RunAccess {
  const { id, tenant, agent_name, owner_id, created_by, shared_with, guests, labels } = run;
  return {
    run_id: id,
    tenant_id: tenant || null,
    agent_name,
    owner_id,
    created_by,
    shared_with,
    guests,
    labels,
  };
}

export function sizeOf(run: Pick<StoredRun, 'shared_with' | 'guests' | 'labels'>): number {
  const otherFields = 600;
  return Buffer.byteLength(JSON.stringify([run.shared_with, run.guests, run.labels])) + otherFields;
}
