import { IsBoolean, IsIn, IsString, ValidateIf } from 'class-validator';
import { InvalidArgumentError } from '../domain/errors.js';
import { isJsonObject } from '../domain/json.js';
import { LIMITS } from '../domain/limits.js';
import { isName } from '../domain/values.js';
import { checkedViewRules, type ViewRules } from '../events/rules/view-rules.js';
import { Normalize } from '../validation/check.js';
import {
  constraint,
  IsIntBetween,
  IsListOf,
  IsName,
  IsNumberBetween,
  matching,
  Optional,
} from '../validation/decorators.js';
import { isRange } from '../webhooks/rules/addresses.js';
import { SCOPES, type Scope } from '../wire.js';

const isUrl = (accepts: (url: URL) => boolean) => (value: unknown) =>
  typeof value === 'string' && URL.canParse(value) && accepts(new URL(value));
const LOOPBACK = ['localhost', '127.0.0.1', '[::1]'];

const IsDatabaseUrl = matching(/^postgres(ql)?:\/\//, 'a URL that starts with postgres://');
const IsPassword = constraint(
  'one line of text, or a function that gives it',
  (value) => typeof value === 'function' || (typeof value === 'string' && !/[\r\n]/.test(value)),
);
const IsPath = matching(/^.+$/, 'the path of a file');
const IsRootKey = matching(/^[!-~]{32,}$/, '32 or more printable ASCII characters, without spaces');
const IsIssuer = constraint(
  'an https URL (http only on loopback)',
  isUrl(
    ({ protocol, hostname }) =>
      protocol === 'https:' || (protocol === 'http:' && LOOPBACK.includes(hostname)),
  ),
);
const IsOrigin = constraint(
  'an origin such as https://admin.example.com',
  isUrl((url) => url.href === `${url.origin}/`),
);
const toOrigins = (urls: string[]) => urls.map((url) => new URL(url).origin);
const IsPublicUrl = constraint(
  'an http or https URL with no query, fragment or user name, such as https://runfeed.example.com',
  isUrl((url) => /^https?:\/\/[^|]+$/.test(url.href) && url.href === url.origin + url.pathname),
);
const withoutLastSlash = (url: string) => new URL(url).href.replace(/\/+$/, '');
const IsRange = constraint('an IP address or a CIDR range such as 10.1.0.0/16', isRange);

export const audiencesOf = ({ oidcAudience }: Pick<Settings, 'oidcAudience'>): string[] =>
  oidcAudience?.split(',').map((audience) => audience.trim()) ?? [];
const AreAudiences = constraint(
  'one audience, or several with commas between them',
  (oidcAudience) => typeof oidcAudience === 'string' && audiencesOf({ oidcAudience }).every(isName),
);

/** The code flow depends on these, and a second value could undo it. */
const FLOW_PARAMETERS =
  /^(client_id|redirect_uri|response_(type|mode)|scope|state|nonce|prompt|code_challenge.*)$/;
const AreExtraParameters = constraint(
  'a query string such as organization=org_123, with no parameter that the console sets itself',
  (value) =>
    typeof value === 'string' &&
    [...new URLSearchParams(value)].every(
      ([name, text]) => /^[\w.:-]+$/.test(name) && text && !FLOW_PARAMETERS.test(name),
    ),
);

const areScopes = (list: unknown) =>
  Array.isArray(list) && list.every((scope: Scope) => SCOPES.includes(scope));
const AreGroupScopes = constraint(
  `a JSON object that maps group names to lists of scopes (${SCOPES.join(', ')})`,
  (value) => isJsonObject(value) && Object.values(value).every(areScopes),
);

const TENANT_CLAIM = 'tenant_id';
const MOST_FOLLOWERS = 10_000_000;
const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;

/** Every setting, checked once. Each is a module option under this name, and an environment variable for the service. */
export class Settings {
  /** Without it, the embedded database is used. */
  @Optional() @IsDatabaseUrl() databaseUrl?: string;

  /** A direct connection for change hints, where `databaseUrl` goes through a transaction pooler. */
  @Optional() @IsDatabaseUrl() listenDatabaseUrl?: string;

  /** For a URL that has no password. A function is asked for each new connection. */
  @Optional() @IsPassword() databasePassword?: string | (() => string | Promise<string>);

  /** The same from a file, which is read for each new connection. */
  @Optional() @IsPath() databasePasswordFile?: string;

  /** Where the embedded database and its root key live. */
  @IsString() dataDir: string = '.runfeed';
  @IsIntBetween(2, 1_000) poolSize: number = 10;

  /** Waiting for a connection or a lock may take 40% of this. */
  @IsNumberBetween(0.1, 3_600) statementTimeoutS: number = 5;

  /** Whether to bring the schema up to date at start. */
  @IsBoolean() migrate: boolean = true;

  /** An all-tenant key with every scope. */
  @Optional() @IsRootKey() rootKey?: string;

  /** One tenant's rate on each instance. */
  @IsIntBetween(1, 1_000_000_000) tenantRequestsPerS: number = 20_000;
  @IsIntBetween(1, MOST_FOLLOWERS) maxFollowers: number = 500;

  /** A fifth of `maxFollowers` by default. */
  @Optional()
  @ValidateIf((_, value) => value !== 'none')
  @IsIntBetween(1, MOST_FOLLOWERS)
  maxFollowersPerTenant?: number | 'none';

  @IsNumberBetween(0.1, LIMITS.feedDurationS) maxDurationS: number = 900;
  @IsNumberBetween(0.05, 3_600) heartbeatS: number = 15;

  /** Rules that add to or replace the default allowlist. */
  @Normalize(checkedViewRules) viewRules?: ViewRules;

  /** Delete finished runs after this many days. Off by default. */
  @Optional() @IsNumberBetween(0.001, 36_500) retentionDays?: number;
  @IsListOf(IsOrigin) @Normalize(toOrigins) corsOrigins: string[] = [];

  /** Whether this process sends webhooks, under its own `runAccess`. On for the service and with `routes`, otherwise off. */
  @Optional() @IsBoolean() sendWebhooks?: boolean;

  /** Where people reach the service, for the links in webhooks. */
  @Optional() @IsPublicUrl() @Normalize(withoutLastSlash) publicUrl?: string;

  /** The ranges that webhooks may connect to besides public addresses. */
  @IsListOf(IsRange) webhookAllow: string[] = [];
  @Optional() @IsIssuer() oidcIssuer?: string;

  /** Several are separated by commas. The console asks for the first. */
  @Optional() @AreAudiences() oidcAudience?: string;
  @IsName() oidcAudienceClaim: string = 'aud';
  @IsName() oidcSubjectClaim: string = 'sub';
  @IsName() oidcNameClaim: string = 'name';
  @IsName() oidcTenantClaim: string = TENANT_CLAIM;

  /** One tenant for every token, in place of a claim. */
  @Optional() @IsName() oidcTenant?: string;
  @IsName() oidcGroupsClaim: string = 'groups';

  /** It has no default, because many providers put in `scope` whatever the client asked for. */
  @Optional() @IsName() oidcScopesClaim?: string;

  /** Only those in the scopes claim that have this prefix count, and it is taken off. */
  @Optional() @IsName() oidcScopePrefix?: string;

  /** Scopes that the members of a group get. It is a token's only way to `keys:issue`. */
  @AreGroupScopes() oidcGroupScopes: Record<string, Scope[]> = {};

  /** Let a token with no tenant claim in, to untenanted runs only. */
  @IsBoolean() oidcAllowUntenanted: boolean = false;

  /** The public client that the console signs in with. */
  @Optional() @IsName() oidcConsoleClientId?: string;

  /** The scopes that the console asks the provider for. */
  @IsString() oidcConsoleScope: string = 'openid runs:read runs:respond runs:approve';

  /** Further parameters for the console's sign-in request, as a query string. */
  @Optional() @AreExtraParameters() oidcConsoleParams?: string;

  static verify(settings: Settings): void {
    const { oidcIssuer, oidcAudience, oidcScopesClaim, oidcGroupScopes, oidcTenant, oidcScopePrefix } =
      settings;
    // To ignore the claim would put all of its tenants into one.
    if (
      oidcTenant !== undefined &&
      (settings.oidcTenantClaim !== TENANT_CLAIM || settings.oidcAllowUntenanted)
    ) {
      throw new InvalidArgumentError(
        'RUNFEED_OIDC_TENANT (oidcTenant) gives every token one tenant. Unset it, or else RUNFEED_OIDC_TENANT_CLAIM and RUNFEED_OIDC_ALLOW_UNTENANTED.',
      );
    }
    if (oidcScopePrefix !== undefined && oidcScopesClaim === undefined) {
      throw new InvalidArgumentError(
        'RUNFEED_OIDC_SCOPE_PREFIX (oidcScopePrefix) needs RUNFEED_OIDC_SCOPES_CLAIM (oidcScopesClaim).',
      );
    }
    if ((oidcIssuer === undefined) !== (oidcAudience === undefined)) {
      throw new InvalidArgumentError(
        'RUNFEED_OIDC_ISSUER (oidcIssuer) and RUNFEED_OIDC_AUDIENCE (oidcAudience) must be set together.',
      );
    }
    const hasRights = oidcScopesClaim !== undefined || Object.keys(oidcGroupScopes).length > 0;
    if (oidcIssuer !== undefined && !hasRights) {
      throw new InvalidArgumentError(
        "Choose where a token's rights come from. Set RUNFEED_OIDC_GROUP_SCOPES (oidcGroupScopes) to grant them by group, or " +
          'RUNFEED_OIDC_SCOPES_CLAIM (oidcScopesClaim) to a claim that your provider fills for each person. ' +
          'Many providers put in "scope" whatever the client asked for.',
      );
    }
  }
}

/** A container loses its own files, so production never falls back to the embedded database unasked. */
export function assertDatabaseChosen(
  given: { databaseUrl?: unknown; dataDir?: unknown },
  nodeEnv: string | undefined,
): void {
  if (nodeEnv?.trim() !== 'production' || given.databaseUrl !== undefined || given.dataDir !== undefined)
    return;
  throw new InvalidArgumentError(
    'NODE_ENV is production, and DATABASE_URL (databaseUrl) is not set. Set it, or choose the embedded database by ' +
      'setting RUNFEED_DATA_DIR (dataDir) to a folder that is kept across restarts.',
  );
}

/** The settings of the standalone service. */
export class ServiceSettings extends Settings {
  override sendWebhooks = true;
  @IsName() host: string = '127.0.0.1';
  @IsIntBetween(0, 65_535) port: number = 3000;
  @IsIn(LOG_LEVELS) logLevel: (typeof LOG_LEVELS)[number] = 'info';

  /** It outlasts a load balancer's usual 60 s, so that the balancer closes first. */
  @IsIntBetween(1, 7_200) keepAliveS: number = 65;

  /** How long it still serves after SIGTERM, while `/ready` fails. */
  @Optional() @IsNumberBetween(0, 600) shutdownDelayS?: number;
}

/** By default, what Kubernetes needs to stop routing to a pod. No balancer elsewhere can reach a service on loopback. */
export function shutdownDelayMs({ shutdownDelayS, host }: ServiceSettings): number {
  return (shutdownDelayS ?? ([...LOOPBACK, '::1'].includes(host) ? 0 : 2)) * 1000;
}
