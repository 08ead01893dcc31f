import { ROOT } from '../access/principals.js';
import { ForbiddenError, InvalidArgumentError } from '../domain/errors.js';
import type { Principal } from '../domain/reach.js';
import { isSameSubject } from '../domain/subjects.js';
import { UNSCOPED, type TenantScope } from '../domain/tenant-scope.js';
import type { KeyRequest } from './keys.dto.js';

/** The principal that a requested key will stand for. It never exceeds its issuer in tenant, scopes, reach or lifetime. */
export function grant(issuer: Principal, request: KeyRequest, now: Date): Principal {
  const { subject, name, groups = [], scopes, run_id, expires_in_s } = request;
  const tenant = requestedTenant(issuer, request);
  if (issuer.runId !== undefined)
    throw new ForbiddenError('A credential that is confined to one run cannot issue keys.');
  if (issuer.tenant !== UNSCOPED && tenant !== issuer.tenant)
    throw new ForbiddenError("A key cannot reach beyond its issuer's tenant.");
  if (!scopes.every((scope) => issuer.scopes.includes(scope)))
    throw new ForbiddenError('A key cannot have a scope that its issuer lacks.');
  // This keeps a chain of issuers two keys long, and so the look-up of a key cheap.
  if (scopes.includes('keys:issue') && issuer !== ROOT)
    throw new ForbiddenError('Only the root key and the command line can grant keys:issue.');
  const isIssuerThemself =
    isSameSubject(subject, issuer.subject) && groups.every((group) => issuer.groups?.includes(group));
  if (!isIssuerThemself && !issuer.scopes.includes('runs:all')) {
    throw new ForbiddenError(
      'Naming another subject, or a group that you are not in, needs the scope runs:all.',
    );
  }
  const expiresAt =
    expires_in_s === undefined ? issuer.expiresAt : new Date(now.getTime() + expires_in_s * 1000);
  if (expiresAt && issuer.expiresAt && expiresAt > issuer.expiresAt) {
    throw new ForbiddenError('A key cannot outlive its issuer. Lower expires_in_s, or leave it out.');
  }
  return {
    subject,
    name: name?.trim(),
    groups: [...new Set(groups)],
    scopes: [...new Set(scopes)],
    tenant,
    runId: run_id,
    expiresAt,
  };
}

function requestedTenant(issuer: Principal, { all_tenants, tenant_id }: KeyRequest): TenantScope {
  if (all_tenants) return UNSCOPED;
  if (tenant_id !== undefined) return tenant_id;
  if (issuer.tenant !== UNSCOPED) return issuer.tenant;
  throw new InvalidArgumentError(
    "Send tenant_id (a tenant's name, or null for untenanted runs) or all_tenants: true.",
  );
}
