import sql, { raw, type Sql } from 'sql-template-tag';
import { EVERY_TENANT, type StoredTenant, type TenantFilter } from '../domain/tenant-scope.js';

export function inTenant(tenant: TenantFilter, column: `${string}.tenant` = 'r.tenant'): Sql {
  return tenant === EVERY_TENANT ? sql`true` : sql`${raw(column)} = ${tenant}`;
}

/** For SQL's functions, the table of keys and stored hashes, where NULL stands for every tenant. */
export function tenantOrNull(tenant: TenantFilter): StoredTenant | null {
  return tenant === EVERY_TENANT ? null : tenant;
}
