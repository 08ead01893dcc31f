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

export const PAUSE_OUTCOMES = ['approved', 'rejected', 'mixed', 'answered', 'expired', 'cancelled'] as const;
export type PauseOutcome = (typeof PAUSE_OUTCOMES)[number];

export const TOOL_TARGETS = ['server', 'client'] as const;
export type ToolTarget = (typeof TOOL_TARGETS)[number];

export type EndReason = 'terminal' | 'max_duration' | 'lagging' | 'error' | 'shutdown' | 'access_ended';

export const SCOPES = [
  'runs:read',
  'runs:write',
  'runs:respond',
  'runs:approve',
  'runs:payloads',
  'runs:erase',
  'runs:all',
  'keys:issue',
] as const;
export type Scope = (typeof SCOPES)[number];

export const ERROR_STATUS = {
  invalid_argument: 400,
  pause_id_required: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_an_approver: 403,
  run_not_found: 404,
  not_found: 404,
  pause_mismatch: 409,
  args_hidden: 409,
  run_not_running: 409,
  run_finished: 409,
  cancel_requested: 409,
  already_claimed: 409,
  claim_lost: 409,
  idempotency_conflict: 409,
  cursor_ahead: 409,
  too_large: 413,
  unsupported_media_type: 415,
  rate_limited: 429,
  internal: 500,
  feed_full: 503,
  unavailable: 503,
} as const;
export type ErrorCode = keyof typeof ERROR_STATUS;
