import { isDate } from 'node:util/types';
import type { Authenticator } from '../config/options.js';
import { UnauthenticatedError } from '../domain/errors.js';
import type { Principal } from '../domain/reach.js';
import { UNSCOPED } from '../domain/tenant-scope.js';

/** An application's principal often comes from untyped claims. As one string, `runs:readonly` would include `runs:read`. */
export function checkedAuthenticator(authenticate: Authenticator): Authenticator {
  return async (request) => {
    const principal = await authenticate(request);
    // The usual message asks for a bearer token, which the application may not take.
    if (!principal) throw new UnauthenticatedError('Your credential is missing or not valid. Sign in first.');
    const fault = faultOf(principal);
    if (fault) throw new TypeError(`In the authenticator's principal, ${fault}.`);
    return principal;
  };
}

function faultOf(principal: Partial<Record<keyof Principal, unknown>>): string | undefined {
  const { subject, tenant, scopes, groups, aliases, expiresAt } = principal;
  if (typeof subject !== 'string') return 'subject must be a string';
  if (typeof tenant !== 'string' && tenant !== null && tenant !== UNSCOPED)
    return 'tenant must be a string, null or UNSCOPED';
  for (const [name, list] of Object.entries({ scopes, groups: groups ?? [], aliases: aliases ?? [] }))
    if (!Array.isArray(list)) return `${name} must be a list`;
  return expiresAt == null || isDate(expiresAt) ? undefined : 'expiresAt must be a Date';
}
