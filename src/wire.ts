/** What travels over HTTP. The client and the console take the server's DTO classes as their types, and none of their code. */
export * from './domain/vocabulary.js';
export type { PauseKind } from './domain/pause-kinds.js';
export type * from './claims/claims.dto.js';
export type * from './events/events.dto.js';
export type * from './feed/feed.dto.js';
export type { BulkResult, BulkResults } from './http/bulk.dto.js';
export type * from './http/problem.dto.js';
export type * from './keys/keys.dto.js';
export type * from './pauses/answers.dto.js';
export type * from './pauses/approvals.dto.js';
export type * from './pauses/audit.dto.js';
export type * from './pauses/pauses.dto.js';
export type * from './runs/bulk-runs.dto.js';
export type * from './runs/runs.dto.js';
export type * from './stats/stats.dto.js';
export type * from './webhooks/webhooks.dto.js';
export type { Page, PageQuery } from './validation/paging.dto.js';
