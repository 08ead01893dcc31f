import type { FactoryProvider, ModuleMetadata } from '@nestjs/common';
import type { Hooks } from './hooks.js';
import type { Settings } from './settings.js';

/** Any setting, and the decisions that an application can take over. The module reads no environment variable but `NODE_ENV`. */
export interface RunfeedOptions extends Partial<Settings>, Hooks {}

/** What must be known before any provider exists. */
export interface RunfeedLayout {
  /** Serve the built-in API routes. Off by default. */
  routes?: boolean;
  /** Make the store, the feed and the guards available in every module. */
  isGlobal?: boolean;
}

export interface RunfeedAsyncOptions
  extends
    RunfeedLayout,
    Pick<ModuleMetadata, 'imports'>,
    Pick<FactoryProvider<RunfeedOptions>, 'useFactory' | 'inject'> {}
