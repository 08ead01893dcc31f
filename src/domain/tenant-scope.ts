import { InvalidArgumentError } from './errors.js';
import { name } from './arguments/rules.js';

/** Reaches every tenant. A symbol, so that no request or missing value can spell it. */
export const UNSCOPED: unique symbol = Symbol('UNSCOPED');

/** A tenant's name, `null` for untenanted runs only, or `UNSCOPED` for all. */
export type TenantScope = string | null | typeof UNSCOPED;

/**
 * A checked scope as the tables spell it: the tenant, `''` for untenanted (so that plain equality finds it
 * in an index), or `null` for no filter.
 */
export type TenantFilter = (string & { readonly checked: unique symbol }) | null;

export function tenantFilter(scope: TenantScope): TenantFilter {
  if (scope === UNSCOPED) return null;
  if (scope === null || name.accepts(scope)) return (scope ?? '') as TenantFilter;
  throw new InvalidArgumentError('The tenant scope must be a tenant name, null or UNSCOPED.');
}

export function isInTenant(filter: TenantFilter, tenant: string | null): boolean {
  return filter === null || filter === (tenant ?? '');
}
