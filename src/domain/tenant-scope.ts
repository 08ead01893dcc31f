import { InvalidArgumentError } from './errors.js';
import { isName } from './values.js';

/** Reaches every tenant. A symbol, so that no request or missing value can spell it. */
export const UNSCOPED: unique symbol = Symbol('UNSCOPED');

/** A tenant's name, `null` for untenanted runs only, or `UNSCOPED` for all. */
export type TenantScope = string | null | typeof UNSCOPED;

/** A tenant as the tables spell it: `''` for untenanted, so that plain equality finds it in an index. */
export type StoredTenant = string & { readonly stored: unique symbol };

export const EVERY_TENANT = true;

/** A scope that has been checked. It is never null, so the scope of untenanted runs cannot pass for every tenant. */
export type TenantFilter = StoredTenant | typeof EVERY_TENANT;

export function tenantFilter(scope: TenantScope): TenantFilter {
  if (scope === UNSCOPED) return EVERY_TENANT;
  if (scope === null || isName(scope)) return (scope ?? '') as StoredTenant;
  throw new InvalidArgumentError('The tenant scope must be a tenant name, null or UNSCOPED.');
}

/** The scope of a key or a webhook, whose `tenant` column is `''` for untenanted runs and null for all tenants. */
export function scopeOf({ tenant }: { tenant: string | null }): TenantScope {
  return tenant === null ? UNSCOPED : tenant || null;
}

/** A query's `tenant_id` narrows the scope, and never widens it. Undefined if it names a tenant outside the scope. */
export function narrowedTo(scope: TenantFilter, tenantId: string | undefined): TenantFilter | undefined {
  if (tenantId === undefined) return scope;
  return isInTenant(scope, tenantId) ? tenantFilter(tenantId) : undefined;
}

export function assertUnscoped(scope: TenantScope): void {
  if (tenantFilter(scope) !== EVERY_TENANT)
    throw new InvalidArgumentError('This call spans all tenants, so its scope must be UNSCOPED.');
}

export function isInTenant(filter: TenantFilter, tenant: string | null): boolean {
  return filter === EVERY_TENANT || filter === (tenant ?? '');
}
