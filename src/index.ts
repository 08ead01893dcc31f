/** The public API of `runfeed`. The client is `runfeed/client`. */
export { RunfeedModule } from './runfeed.module.js';
export type { ApprovalAuthority, Authenticator, RunAccessPolicy } from './config/options.js';
export type { RunfeedAsyncOptions, RunfeedLayout, RunfeedOptions } from './config/options.js';

export { RunStore } from './store/run-store.js';
export type {
  ActivityOptions,
  ActivityRange,
  ClaimHolder,
  ClaimOptions,
  ExportOptions,
  ListOptions,
  TrailOptions,
  ViewOptions,
  WaitOptions,
  WriteOptions,
} from './store/call-options.js';
export type { ActivityItem, ActivityPage, CreatedRun } from './store/results.js';
export { UNSCOPED, type TenantScope } from './domain/tenant-scope.js';
export type { StoredEvent } from './events/rules/stored-events.js';

export { EventFeed, type FollowAllOptions, type FollowOptions } from './feed/event-feed.js';
export type { FeedItem, Following } from './feed/following.js';
export { lastEventId } from './feed/sse/last-event-id.js';
export { liveStream, openLiveResponse } from './feed/sse/live-response.js';

export { WebhooksService } from './webhooks/webhooks.service.js';

export { redactEvent } from './events/rules/event-views.js';
export { audienceOf, type Audience } from './pauses/rules/audience.js';
export type { FieldKind, ViewRules } from './events/rules/view-rules.js';

export { CarriesHeartbeats, Open, RequireScopes, TenantGuard } from './access/tenant.guard.js';
export { GuestAware, RunOwnershipGuard } from './access/run-ownership.guard.js';
export { Caller, CurrentCaller } from './access/caller.js';
export { defaultReach, type Actor, type Principal, type Reach, type RunAccess } from './domain/reach.js';

export { runfeedBody } from './http/body.js';
export { ProblemFilter } from './http/problem.js';
export { sendJson } from './http/respond.js';
export { Metrics } from './telemetry/metrics.js';

export * from './domain/errors.js';
export { ExactNumber, parseJson, stringifyJson, type Json, type JsonObject } from './domain/json.js';
export type * from './wire.js';
