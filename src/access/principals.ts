import type { Principal } from '../domain/reach.js';
import { UNSCOPED } from '../domain/tenant-scope.js';
import { SCOPES, type Me } from '../wire.js';

/** The root key and the command line. Only this principal may grant `keys:issue`. */
export const ROOT: Principal = Object.freeze({
  subject: 'runfeed:root',
  groups: [],
  tenant: UNSCOPED,
  scopes: SCOPES,
});

export function describePrincipal({
  subject,
  name,
  groups = [],
  scopes,
  tenant,
  keyId,
  runId,
  expiresAt,
}: Principal): Me {
  return {
    subject,
    name: name ?? null,
    groups: [...groups],
    scopes: [...scopes],
    tenant_id: tenant === UNSCOPED ? null : tenant,
    all_tenants: tenant === UNSCOPED,
    key_id: keyId ?? null,
    run_id: runId ?? null,
    expires_at: expiresAt?.toISOString() ?? null,
  };
}
