/** `runfeed/client`: the typed client, for browsers and Node. */
export { ExactNumber, isJsonObject, parseJson, stringifyJson } from '../domain/json.js';
export type { Json, JsonLimits, JsonObject } from '../domain/json.js';
export * from '../wire.js';
export { RunfeedClient } from './client.js';
export type { FollowAllOptions, FollowOptions, LiveItem } from './reader-routes.js';
export type { ClaimHolder, WriteOptions } from './routes.js';
export type { Token } from './credential.js';
export { type ClientErrorCode, isRunfeedError, RunfeedError } from './errors.js';
export type { ConnectionState, FeedOptions } from './feed.js';
export type { Backoff } from './timing.js';
export type { CallOptions, ClientOptions } from './transport.js';
export type { WebhooksClient } from './webhooks.js';
export type { ActiveRun, Handler, Work } from './active-run.js';
export type { ServeOptions } from './serve.js';
export { AgentWorker, type ClaimedRun, type TakeOptions, type WorkerOptions } from './agent-worker.js';
