import type { FactoryProvider, ModuleMetadata } from '@nestjs/common';
import type { RunAccessPolicy } from './access/access-policy.js';
import type { Authenticator } from './access/authenticator.js';
import type { Settings } from './config/settings.js';
import type { ApprovalAuthority } from './domain/pauses.js';

export const OPTIONS = Symbol('OPTIONS');

/** Any setting, and the decisions that an application can take over. The module reads no environment variable but `NODE_ENV`. */
export interface RunfeedOptions extends Partial<Omit<Settings, 'verify'>> {
  /** Replaces API keys and OIDC tokens. */
  authenticator?: Authenticator;
  /** Replaces the rule of owner, creator and `shared_with`. */
  runAccess?: RunAccessPolicy;
  approvalAuthority?: ApprovalAuthority;
}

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
