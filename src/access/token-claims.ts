import type { JWTPayload } from 'jose';
import { audiencesOf, type Settings } from '../config/settings.js';
import { UnauthenticatedError } from '../domain/errors.js';
import type { Principal } from '../domain/reach.js';
import { EXPECTED, isName } from '../domain/values.js';
import { SCOPES } from '../wire.js';
import { wrongClaim } from './refusals.js';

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
function claimedScopes(payload: JWTPayload, { oidcScopesClaim, oidcScopePrefix = '' }: Settings): string[] {
  if (oidcScopesClaim === undefined) return [];
  const scopes = claim(payload, oidcScopesClaim);
  return names(typeof scopes === 'string' ? scopes.split(' ') : scopes)
    .filter((scope) => scope.startsWith(oidcScopePrefix))
    .map((scope) => scope.slice(oidcScopePrefix.length))
    .filter((scope) => scope !== 'keys:issue');
}

function tenantOf(
  payload: JWTPayload,
  { oidcTenant, oidcTenantClaim, oidcAllowUntenanted }: Settings,
): string | null {
  if (oidcTenant !== undefined) return oidcTenant;
  const given = claim(payload, oidcTenantClaim) ?? null;
  if (given === null && oidcAllowUntenanted) return null;
  const only: unknown = Array.isArray(given) && given.length === 1 ? given[0] : given;
  // A longer number has been rounded by now, and two tenants could have become one.
  const tenant = Number.isSafeInteger(only) ? String(only) : only;
  if (isName(tenant)) return tenant;
  throw new UnauthenticatedError(
    `The token's ${oidcTenantClaim} claim must name a tenant. Ask whoever runs your sign-in to add it.`,
  );
}

/** Entra leaves out a long list of groups, and says only where to fetch it. Taking that for none would hide the person's work. */
function groupsOf(payload: JWTPayload, { oidcGroupsClaim }: Settings): string[] {
  const groups = claim(payload, oidcGroupsClaim);
  const isElsewhere =
    own(payload._claim_names, oidcGroupsClaim) !== undefined ||
    (oidcGroupsClaim === 'groups' && payload.hasgroups === true);
  if (groups !== undefined || !isElsewhere) return names(groups);
  throw new UnauthenticatedError(
    `The token's ${oidcGroupsClaim} claim was left out, because you are in too many groups. Ask whoever runs your sign-in to send only the groups that are assigned to this application.`,
  );
}

export function assertAudience(payload: JWTPayload, settings: Settings): void {
  const accepted = audiencesOf(settings);
  if (!names(claim(payload, settings.oidcAudienceClaim)).some((audience) => accepted.includes(audience)))
    throw wrongClaim(settings.oidcAudienceClaim);
}

/** The principal of a verified token. It is never all-tenant. */
export function principalOfClaims(payload: JWTPayload, settings: Settings): Principal {
  const subject = claim(payload, settings.oidcSubjectClaim);
  if (!isName(subject))
    throw new UnauthenticatedError(
      `The token's ${settings.oidcSubjectClaim} claim must be ${EXPECTED.name}.`,
    );
  const tenant = tenantOf(payload, settings);
  const groups = groupsOf(payload, settings);
  const granted = [
    ...claimedScopes(payload, settings),
    ...groups.flatMap((group) => own(settings.oidcGroupScopes, group)),
  ];
  // One that is no name, such as an empty `email`, matches nobody, and the store would refuse every write for it.
  const aliases = ALIAS_CLAIMS.map((key) => payload[key]).filter(isName);
  return {
    subject,
    name: displayName(claim(payload, settings.oidcNameClaim)),
    aliases: [...new Set(aliases)],
    groups,
    tenant,
    scopes: SCOPES.filter((scope) => granted.includes(scope)),
    expiresAt: new Date((payload.exp ?? 0) * 1000),
  };
}
