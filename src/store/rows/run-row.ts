import sql, { raw, type Sql } from 'sql-template-tag';
import type { RunAccess } from '../../domain/reach.js';
import { isPaused } from '../../domain/status.js';
import { subjectKey } from '../../domain/subjects.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import type { Run } from '../../domain/wire.js';
import type { RunEntity } from '../entities/run.entity.js';

export type RunRow = Omit<RunEntity, 'tools' | 'request_key' | 'request_hash' | 'start_key' | 'seen_at'>;

/** Every statement calls the runs table `r`. */
export const RUN_COLUMNS =
  raw(`r.id, r.tenant, r.agent_name, r.status, r.owner_id, r.created_by, r.creator_aliases, r.shared_with, r.guests,
  r.labels, r.claim_id, r.cancelled_by,
  r.request_id, r.parent_run_id, r.last_pause_id, r.cancel_requested, r.last_sequence_index, r.lease_s, r.size,
  r.created_at, r.updated_at, r.status_at`);

export function inTenant(tenant: TenantFilter, column: `${string}.tenant` = 'r.tenant'): Sql {
  return tenant === null ? sql`true` : sql`${raw(column)} = ${tenant}`;
}

export function ownedBy(subject: string): Sql {
  return sql`runfeed.subject_key(r.owner_id) = ${subjectKey(subject)}`;
}

export function toRun(row: RunRow): Run {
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

export function toRunAccess({
  id,
  tenant,
  agent_name,
  owner_id,
  created_by,
  shared_with,
  guests,
  labels,
}: RunRow): RunAccess {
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

export function sizeOf(run: Pick<RunRow, 'shared_with' | 'guests' | 'labels'>): number {
  const otherFields = 600;
  return Buffer.byteLength(JSON.stringify([run.shared_with, run.guests, run.labels])) + otherFields;
}
