/** Pieces of SQL that reads of runs, pauses and statistics share. */
import sql, { join, raw, type Sql } from 'sql-template-tag';
import { entryKey } from '../../domain/subjects.js';
import { EVERY_TENANT, type TenantFilter } from '../../domain/tenant-scope.js';

export const allOf = (conditions: (Sql | undefined)[]) =>
  join([sql`true`, ...conditions.filter((condition) => condition !== undefined)], ' AND ');

/**
 * A value that the planner cannot see, so that statistics which are stale or missing do not mislead it. Not told a
 * limit, it picks the plan that starts fastest.
 */
export const opaque = (value: unknown, type: string) => sql`(SELECT ${value}::${raw(type)})`;

/** As `inTenant`, but the planner is not told which. Undefined for every tenant. */
export function inOpaqueTenant(tenant: TenantFilter, table: 'r' | 'x'): Sql | undefined {
  return tenant === EVERY_TENANT ? undefined : sql`${raw(table)}.tenant = ${opaque(tenant, 'text')}`;
}

/** A reach's `readers`, as `run_readers` spells them. */
export const readerKeys = (readers: readonly string[]) => sql`${readers.map(entryKey)}::text[]`;
