import type { JWTPayload } from 'jose';
import type { Settings } from '../config/settings.js';
import { UnauthenticatedError } from '../domain/errors.js';
import type { Principal } from '../domain/reach.js';
import { EXPECTED, isName } from '../domain/values.js';
import { SCOPES } from '../wire.js';

/** The claims by which providers name a person. */
const ALIAS_CLAIMS = ['sub', 'oid', 'email', 'upn', 'preferred_username'];

function own(holder: unknown, key: string): unknown {
  return typeof holder === 'object' && holder !== null && Object.hasOwn(holder, key)
    ? (holder as Record<string, unknown>)[key]
    : undefined;
}

/** A claim by its whole name, which may be a URL, or else by a dotted path such as `realm_access.roles`. */
function claim(payload: JWTPayload, path: string): unknown {
  return own(payload, path) ?? path.split('.').reduce(own, payload);
}

function names(value: unknown): string[] {
  return [value].flat().filter(isName);
}

/** A name decides nothing, so one that cannot be shown is left out, and never refuses the token. */
function displayName(value: unknown): string | undefined {
  const name = typeof value === 'string' ? value.trim() : undefined;
  return isName(name) ? name : undefined;
}

/** Never `keys:issue`: a client may have had its scopes for the asking, and a key outlasts a sign-out. */
function claimedScopes(payload: JWTPayload, { oidcScopesClaim }: Settings): unknown[] {
  if (oidcScopesClaim === undefined) return [];
  const scopes = claim(payload, oidcScopesClaim);
  return (typeof scopes === 'string' ? scopes.split(' ') : [scopes].flat()).filter(
    (scope) => scope !== 'keys:issue',
  );
}

/** The principal of a verified token. It is never all-tenant. */
export function principalOfClaims(payload: JWTPayload, settings: Settings): Principal {
  const subject = payload.sub;
  if (subject === undefined || !isName(subject))
    throw new UnauthenticatedError(`The token's sub claim must be ${EXPECTED.name}.`);
  const tenant = claim(payload, settings.oidcTenantClaim) ?? null;
  if (tenant === null ? !settings.oidcAllowUntenanted : !isName(tenant)) {
    throw new UnauthenticatedError(
      `The token's ${settings.oidcTenantClaim} claim must name a tenant. Ask whoever runs your sign-in to add it.`,
    );
  }
  const groups = names(claim(payload, settings.oidcGroupsClaim));
  const granted = [
    ...claimedScopes(payload, settings),
    ...groups.flatMap((group) => own(settings.oidcGroupScopes, group)),
  ];
  const aliases = ALIAS_CLAIMS.map((key) => payload[key]).filter((alias) => typeof alias === 'string');
  return {
    subject,
    name: displayName(claim(payload, settings.oidcNameClaim)),
    aliases: [...new Set(aliases)],
    groups,
    tenant: tenant as string | null,
    scopes: SCOPES.filter((scope) => granted.includes(scope)),
    expiresAt: new Date((payload.exp ?? 0) * 1000),
  };
}
