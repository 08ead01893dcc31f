import type { FactoryProvider, ModuleMetadata } from '@nestjs/common';
import type { Request } from 'express';
import type { Actor, Principal, Reach, RunAccess } from '../domain/reach.js';
import type { PendingPause } from '../wire.js';
import type { Settings } from './settings.js';

/** Says who sent a request, or undefined for 401. It is asked again each second while a feed or a claim stays open. */
export type Authenticator = (request: Request) => Principal | undefined | Promise<Principal | undefined>;

/** Says which runs of its tenant scope a principal reaches. It is asked on every request, and each second for an open feed. */
export type RunAccessPolicy = (principal: Principal) => Reach | Promise<Reach>;

/**
 * An application's own say on who may decide an approval, on top of `approvers` and `exclude_owner`. Where a
 * decision edits arguments, it is asked a second time with the edits in place.
 */
export type ApprovalAuthority = (
  actor: Actor,
  run: RunAccess,
  pause: PendingPause,
) => boolean | Promise<boolean>;

/** The decisions that an application can take over. */
export class Hooks {
  /** Replaces API keys and OIDC tokens. */
  authenticator?: Authenticator;
  /** Replaces the rule of owner, creator and `shared_with`. */
  runAccess?: RunAccessPolicy;
  approvalAuthority?: ApprovalAuthority;
}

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
