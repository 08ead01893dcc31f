import { Module, type DynamicModule, type Provider } from '@nestjs/common';
import { AccessPolicy } from './access/access-policy.js';
import { AccessRecheck } from './access/access-recheck.js';
import { Access } from './access/access.js';
import { AUTHENTICATOR, BearerAuthenticator } from './access/authenticator.js';
import { Keys } from './access/keys.js';
import { Tokens } from './access/tokens.js';
import { assertDatabaseChosen, Settings } from './config/settings.js';
import { ChangeHints } from './database/change-hints.js';
import { Database } from './database/database.js';
import { checked, refuse } from './domain/arguments/shape.js';
import { OPTIONS, type RunfeedAsyncOptions, type RunfeedOptions } from './options.js';
import { STORE_PROVIDERS } from './store/providers.js';
import { APPROVAL_AUTHORITY } from './store/writes/answers.js';
import { TABLES } from './tables.js';
import { Metrics } from './telemetry/metrics.js';
import { Allowlist } from './views/allowlist.js';

function settingsOf(options: RunfeedOptions): Settings {
  if (options instanceof Settings) return options;
  const { authenticator, runAccess, approvalAuthority, ...settings } = options;
  for (const [name, hook] of Object.entries({ authenticator, runAccess, approvalAuthority })) {
    if (hook !== undefined && typeof hook !== 'function') throw refuse(name, { expects: 'a function' });
  }
  assertDatabaseChosen(settings, process.env.NODE_ENV);
  return checked(Settings, settings);
}

const PROVIDERS: Provider[] = [
  { provide: Settings, inject: [OPTIONS], useFactory: settingsOf },
  {
    provide: Database,
    inject: [Settings],
    useFactory: (settings: Settings) => Database.open(settings, TABLES),
  },
  {
    provide: Allowlist,
    inject: [Settings],
    useFactory: ({ viewRules }: Settings) => new Allowlist(viewRules),
  },
  {
    provide: AccessPolicy,
    inject: [OPTIONS],
    useFactory: ({ runAccess }: RunfeedOptions) => new AccessPolicy(runAccess),
  },
  {
    provide: APPROVAL_AUTHORITY,
    inject: [OPTIONS],
    useFactory: ({ approvalAuthority }: RunfeedOptions) => approvalAuthority ?? null,
  },
  {
    provide: AUTHENTICATOR,
    inject: [OPTIONS, BearerAuthenticator],
    useFactory: ({ authenticator }: RunfeedOptions, bearer: BearerAuthenticator) =>
      authenticator ?? bearer.authenticate,
  },
  ...[Metrics, ChangeHints, ...STORE_PROVIDERS, Keys, Tokens, BearerAuthenticator, Access, AccessRecheck],
];

/** Settings, the database, the store and access: what every other module stands on. */
@Module({ providers: PROVIDERS, exports: PROVIDERS })
export class CoreModule {
  static register({ imports, inject, useFactory }: RunfeedAsyncOptions): DynamicModule {
    return { module: CoreModule, imports, providers: [{ provide: OPTIONS, inject, useFactory }] };
  }
}
