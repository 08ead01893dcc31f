import {
  decimal,
  flag,
  integer,
  listOf,
  matching,
  name,
  oneOf,
  text,
  type Rule,
} from '../domain/arguments/rules.js';
import { OptionalField } from '../domain/arguments/shape.js';
import { InvalidArgumentError } from '../domain/errors.js';
import { isJsonObject } from '../domain/json.js';
import { LIMITS } from '../domain/limits.js';
import { viewRules, type ViewRules } from '../domain/view-rules.js';
import { SCOPES, type Scope } from '../domain/wire.js';

function url(expects: string, accepts: (parsed: URL, given: string) => boolean): Rule {
  return {
    expects,
    accepts: (value) => typeof value === 'string' && URL.canParse(value) && accepts(new URL(value), value),
    schema: {},
  };
}

const databaseUrl = matching(/^postgres(ql)?:\/\//, 'a URL that starts with postgres://');
const rootKey = matching(/^[!-~]{32,}$/, '32 or more printable ASCII characters, without spaces');
const issuer = url(
  'an https URL (http only on loopback)',
  ({ protocol, hostname }) =>
    protocol === 'https:' || (protocol === 'http:' && ['localhost', '127.0.0.1', '[::1]'].includes(hostname)),
);
const origin: Rule = {
  ...url('an origin such as https://admin.example.com', (parsed) => parsed.href === `${parsed.origin}/`),
  normalize: (value: string) => new URL(value).origin,
};

const followers = integer(1, 10_000_000);
const followersOrNone: Rule = {
  ...followers,
  expects: `none, or ${followers.expects}`,
  accepts: (value) => value === 'none' || followers.accepts(value),
};

const scopeList = listOf(oneOf(SCOPES));
const groupScopes: Rule = {
  expects: `a JSON object that maps group names to lists of scopes (${SCOPES.join(', ')})`,
  accepts: (value) => isJsonObject(value) && Object.values(value).every(scopeList.accepts),
  schema: {},
};

const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;

/** Every setting, checked once. Each is a module option under this name, and an environment variable for the service. */
export class Settings {
  /** Without it, the embedded database is used. */
  @OptionalField(databaseUrl)
  databaseUrl?: string;

  /** A direct connection for change hints, where `databaseUrl` goes through a transaction pooler. */
  @OptionalField(databaseUrl)
  listenDatabaseUrl?: string;

  /** Where the embedded database and its root key live. */
  @OptionalField(text)
  dataDir: string = '.runfeed';

  @OptionalField(integer(2, 1_000))
  poolSize: number = 10;

  /** Waiting for a connection or a lock may take 40% of this. */
  @OptionalField(decimal(0.1, 3_600))
  statementTimeoutS: number = 5;

  /** Whether to bring the schema up to date at start. */
  @OptionalField(flag)
  migrate: boolean = true;

  /** An all-tenant key with every scope. */
  @OptionalField(rootKey)
  rootKey?: string;

  @OptionalField(followers)
  maxFollowers: number = 500;

  /** A fifth of `maxFollowers` by default. */
  @OptionalField(followersOrNone)
  maxFollowersPerTenant?: number | 'none';

  @OptionalField(decimal(0.1, LIMITS.feedDurationS))
  maxDurationS: number = 900;

  @OptionalField(decimal(0.05, 3_600))
  heartbeatS: number = 15;

  /** Rules that add to or replace the default allowlist. */
  @OptionalField(viewRules)
  viewRules?: ViewRules;

  /** Delete finished runs after this many days. Off by default. */
  @OptionalField(decimal(0.001, 36_500))
  retentionDays?: number;

  @OptionalField(listOf(origin))
  corsOrigins: string[] = [];

  @OptionalField(issuer)
  oidcIssuer?: string;

  @OptionalField(name)
  oidcAudience?: string;

  @OptionalField(name)
  oidcTenantClaim: string = 'tenant_id';

  @OptionalField(name)
  oidcGroupsClaim: string = 'groups';

  /** It has no default, because many providers put in `scope` whatever the client asked for. */
  @OptionalField(name)
  oidcScopesClaim?: string;

  /** Scopes that the members of a group get. It is a token's only way to `keys:issue`. */
  @OptionalField(groupScopes)
  oidcGroupScopes: Record<string, Scope[]> = {};

  /** Let a token with no tenant claim in, to untenanted runs only. */
  @OptionalField(flag)
  oidcAllowUntenanted: boolean = false;

  /** The public client that the console signs in with. */
  @OptionalField(name)
  oidcConsoleClientId?: string;

  /** The scopes that the console asks the provider for. */
  @OptionalField(text)
  oidcConsoleScope: string = 'openid runs:read runs:respond runs:approve';

  verify(): void {
    if ((this.oidcIssuer === undefined) !== (this.oidcAudience === undefined)) {
      throw new InvalidArgumentError(
        'RUNFEED_OIDC_ISSUER (oidcIssuer) and RUNFEED_OIDC_AUDIENCE (oidcAudience) must be set together.',
      );
    }
    const hasRights = this.oidcScopesClaim !== undefined || Object.keys(this.oidcGroupScopes).length > 0;
    if (this.oidcIssuer !== undefined && !hasRights) {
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
  @OptionalField(name)
  host: string = '127.0.0.1';

  @OptionalField(integer(0, 65_535))
  port: number = 3000;

  @OptionalField(oneOf(LOG_LEVELS))
  logLevel: (typeof LOG_LEVELS)[number] = 'info';
}
