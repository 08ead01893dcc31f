/** The fixed words of the API. This file also runs in browsers. */
import { KIND_RULES, type PauseKind } from './pause-kinds.js';

export const PAUSE_KINDS = Object.keys(KIND_RULES) as readonly PauseKind[];

export type PausedStatus = (typeof KIND_RULES)[PauseKind]['status'];
export const PAUSED_STATUSES: readonly PausedStatus[] = [
  ...new Set(PAUSE_KINDS.map((kind) => KIND_RULES[kind].status)),
];

export const TERMINAL_STATUSES = ['success', 'error', 'cancelled'] as const;
export type TerminalStatus = (typeof TERMINAL_STATUSES)[number];

export const RUN_STATUSES = ['running', ...PAUSED_STATUSES, 'queued', ...TERMINAL_STATUSES] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];

export const ANSWER_OUTCOMES = ['approved', 'rejected', 'mixed', 'answered'] as const;
export type AnswerOutcome = (typeof ANSWER_OUTCOMES)[number];

export const PAUSE_OUTCOMES = [...ANSWER_OUTCOMES, 'expired', 'cancelled'] as const;
export type PauseOutcome = (typeof PAUSE_OUTCOMES)[number];

/** Why Runfeed itself ended a run as `error`. */
export const FAILURE_REASONS = ['worker_lost', 'not_started'] as const;
export type FailureReason = (typeof FAILURE_REASONS)[number];

export const CALL_PROGRESS = ['not_started', 'started', 'completed'] as const;
export type CallProgress = (typeof CALL_PROGRESS)[number];

export const USAGE_FIGURES = ['input_tokens', 'output_tokens', 'cost_usd'] as const;
export type UsageFigure = (typeof USAGE_FIGURES)[number];

export const TOOL_TARGETS = ['server', 'client'] as const;
export type ToolTarget = (typeof TOOL_TARGETS)[number];

export type EndReason = 'terminal' | 'max_duration' | 'lagging' | 'error' | 'shutdown' | 'access_ended';

export const SCOPES = [
  'runs:read',
  'runs:write',
  'runs:start',
  'runs:respond',
  'runs:approve',
  'runs:payloads',
  'runs:audit',
  'runs:erase',
  'runs:all',
  'keys:issue',
  'webhooks:manage',
] as const;
export type Scope = (typeof SCOPES)[number];
/** A scope that a route needs, or several of which it needs one. */
export type ScopeNeed = Scope | readonly Scope[];

export const ERROR_STATUS = {
  invalid_argument: 400,
  pause_id_required: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_an_approver: 403,
  run_not_found: 404,
  not_found: 404,
  pause_mismatch: 409,
  already_answered: 409,
  args_hidden: 409,
  run_not_running: 409,
  run_finished: 409,
  cancel_requested: 409,
  already_claimed: 409,
  claim_lost: 409,
  resumable_required: 409,
  idempotency_conflict: 409,
  cursor_ahead: 409,
  too_many_webhooks: 409,
  webhook_disabled: 409,
  too_large: 413,
  unsupported_media_type: 415,
  rate_limited: 429,
  internal: 500,
  feed_full: 503,
  unavailable: 503,
} as const;
export type ErrorCode = keyof typeof ERROR_STATUS;
