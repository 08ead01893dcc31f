/** What a page of runs is selected by. */
import sql, { raw, type Sql } from 'sql-template-tag';
import type { Reach } from '../../domain/reach.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import { IS_PAUSED } from '../../runs/run.entity.js';
import { inOpaqueTenant, opaque } from './sql-parts.js';

/** The most entries of an index that one statement passes over. */
export const MAX_SCANNED_RUNS = 5_000;

export interface List {
  /** Which runs it holds. */
  members: Sql;
  time: 'created_at' | 'status_at';
  direction: 'ASC' | 'DESC';
  /** The copy of that time in `run_readers`, which is null for a run outside the list. */
  readerTime: 'created_at' | 'paused_at';
}

export const NEWEST: List = {
  members: sql`true`,
  time: 'created_at',
  direction: 'DESC',
  readerTime: 'created_at',
};
export const LONGEST_PAUSED: List = {
  members: raw(`r.${IS_PAUSED}`),
  time: 'status_at',
  direction: 'ASC',
  readerTime: 'paused_at',
};

/** What leads an index of `r`. `isByTime` if that index holds one tenant's runs with one value in order of creation. */
export const INDEXED = {
  request: { key: raw('r.request_id'), type: 'text', isByTime: false },
  parent: { key: raw('r.parent_run_id'), type: 'uuid', isByTime: true },
  failure: { key: raw('r.failure_reason'), type: 'text', isByTime: true },
  owner: { key: raw('runfeed.subject_key(r.owner_id)'), type: 'text', isByTime: true },
  agent: { key: raw('r.agent_name'), type: 'text', isByTime: true },
  status: { key: raw('r.status'), type: 'text', isByTime: true },
};

/** The key has one of these values. */
export type Filter = (typeof INDEXED)[keyof typeof INDEXED] & { values: string[] };

export interface Selection {
  list: List;
  tenant: TenantFilter;
  reach: Reach;
  /** The likeliest to match few runs comes first. */
  filters: Filter[];
  /** Each as a JSON object. */
  labels?: string[];
  /** A condition on `r` that no index serves. */
  condition?: Sql;
  /** Exclusive bounds on the list's time. */
  between?: [from: string | undefined, until: string | undefined];
}

/** The index of labels holds only such runs, and serves only a statement that says so. */
export const HAS_LABELS = raw(`r.labels <> '{}'`);

/** Keeps a scan of the filter's index within the tenant. */
export function withinTenant({ key, values }: Filter, tenant: TenantFilter): Sql | undefined {
  const isOwn = inOpaqueTenant(tenant, 'r');
  if (!isOwn || key !== INDEXED.parent.key) return isOwn;
  // That index has no tenant, but siblings share theirs: one of them spares reading all the children of another tenant's run.
  return sql`${isOwn} AND ${tenant} = (
    SELECT tenant FROM runfeed.runs WHERE parent_run_id = ANY(${opaque(values, 'uuid[]')}::uuid[])
    ORDER BY parent_run_id LIMIT 1)`;
}
