/** The public API of `runfeed`. The client is `runfeed/client`. */
export { RunfeedModule } from './runfeed.module.js';
export type { RunfeedAsyncOptions, RunfeedLayout, RunfeedOptions } from './options.js';

export { RunStore } from './store/run-store.js';
export type {
  ClaimHolder,
  ClaimOptions,
  ListOptions,
  ViewOptions,
  WriteOptions,
} from './store/call-options.js';
export type { CreatedRun } from './store/writes/run-creation.js';
export { UNSCOPED, type TenantScope } from './domain/tenant-scope.js';
export type { StoredEvent } from './domain/events.js';

export { EventFeed, type FollowAllOptions, type FollowOptions } from './feed/event-feed.js';
export type { FeedItem, Following } from './feed/follower.js';
export { lastEventId, liveStream, openLiveResponse } from './feed/live-response.js';

export { redactEvent } from './views/event-views.js';
export { audienceOf, type Audience } from './views/audience.js';
export type { FieldKind, ViewRules } from './domain/view-rules.js';

export { Open, RequireScopes, TenantGuard } from './access/tenant.guard.js';
export { GuestAware, RunOwnershipGuard } from './access/run-ownership.guard.js';
export { Caller, CurrentCaller } from './access/caller.js';
export type { Authenticator } from './access/authenticator.js';
export { defaultReach, type RunAccessPolicy } from './access/access-policy.js';
export type { ApprovalAuthority } from './domain/pauses.js';
export type { Actor, Principal, Reach, RunAccess } from './domain/reach.js';

export { runfeedBody } from './http/body.js';
export { ProblemFilter } from './http/problem.js';
export { sendJson } from './http/respond.js';
export { Metrics } from './telemetry/metrics.js';

export * from './domain/errors.js';
export { ExactNumber, parseJson, stringifyJson, type Json, type JsonObject } from './domain/json.js';
export type * from './domain/wire.js';
