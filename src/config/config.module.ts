import { Global, Module, type DynamicModule } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { checked, refusal } from '../validation/check.js';
import { Hooks, type RunfeedAsyncOptions, type RunfeedOptions } from './options.js';
import { assertDatabaseChosen, Settings } from './settings.js';

const OPTIONS = Symbol('OPTIONS');
const HAS_ROUTES = Symbol('HAS_ROUTES');

function settingsOf(options: RunfeedOptions, hasRoutes: boolean, modules: ModulesContainer): Settings {
  // Both would get the first one's database and access rules.
  if ([...modules.values()].filter(({ metatype }) => metatype === ConfigModule).length > 1)
    throw new Error(
      'Call RunfeedModule.forRoot once. To use it in several modules, set isGlobal or import the same result.',
    );
  if (options instanceof Settings) return options;
  if ('routes' in options || 'isGlobal' in options)
    throw new Error('routes and isGlobal go beside useFactory, not in its result.');
  const settings = {
    ...options,
    // A process without routes, such as a cron job, may well lack the access rules of the one that has them.
    sendWebhooks: options.sendWebhooks ?? (hasRoutes ? true : undefined),
    authenticator: undefined,
    runAccess: undefined,
    approvalAuthority: undefined,
  };
  assertDatabaseChosen(settings, process.env.NODE_ENV);
  return checked(Settings, settings);
}

function hooksOf({ authenticator, runAccess, approvalAuthority }: RunfeedOptions): Hooks {
  const hooks = { authenticator, runAccess, approvalAuthority };
  for (const [name, hook] of Object.entries(hooks)) {
    if (hook !== undefined && typeof hook !== 'function') throw refusal(name, 'a function');
  }
  return hooks;
}

/** The checked options. It is global so that every other module can be a plain one; its tokens are not exported from the package. */
@Global()
@Module({
  providers: [
    // Hooks are checked first: settings open the database, and a start that fails does not close it.
    { provide: Settings, inject: [OPTIONS, HAS_ROUTES, ModulesContainer, Hooks], useFactory: settingsOf },
    { provide: Hooks, inject: [OPTIONS], useFactory: hooksOf },
  ],
  exports: [Settings, Hooks],
})
export class ConfigModule {
  static register({ imports, inject, useFactory, routes = false }: RunfeedAsyncOptions): DynamicModule {
    return {
      module: ConfigModule,
      imports,
      providers: [
        { provide: OPTIONS, inject, useFactory },
        { provide: HAS_ROUTES, useValue: routes },
      ],
    };
  }
}
