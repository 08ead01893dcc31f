/** What travels over HTTP. The server, the client and the console share these types. */
import type { Json, JsonObject } from './json.js';

export const PAUSE_KINDS = ['approval', 'input', 'client_tool', 'paused'] as const;
export type PauseKind = (typeof PAUSE_KINDS)[number];

export const PAUSED_STATUSES = [
  'waiting_approval',
  'waiting_human_input',
  'waiting_client_tool',
  'paused',
] as const;
export type PausedStatus = (typeof PAUSED_STATUSES)[number];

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
  internal: 500,
  feed_full: 503,
  unavailable: 503,
} as const;
export type ErrorCode = keyof typeof ERROR_STATUS;

/** An RFC 9457 problem: the body of every error. */
export interface Problem {
  type: string;
  title: string;
  status: number;
  code: ErrorCode;
  detail: string;
  /** With `claim_lost` and `run_finished`: where the run stands. */
  run_status?: RunStatus;
}

/** A page of a list. Only a null `next_cursor` means the end: a page can be short. */
export interface Page<Item> {
  items: Item[];
  next_cursor: string | null;
}

export interface PageQuery {
  cursor?: string;
  limit?: number;
}

// Runs

export interface Run {
  run_id: string;
  tenant_id: string | null;
  agent_name: string;
  status: RunStatus;
  owner_id: string;
  shared_with: string[];
  labels: Record<string, string>;
  request_id: string | null;
  parent_run_id: string | null;
  /** The active pause, or null. */
  pause_id: string | null;
  cancel_requested: boolean;
  last_sequence_index: number;
  created_at: string;
  updated_at: string;
}

/** The answer to starting a run. */
export interface StartedRun extends Run {
  /** For the worker that is to execute the run. A repeated `request_id` gets it only with the first `Idempotency-Key`. */
  claim_id?: string;
}

export interface CreateRunRequest {
  agent_name: string;
  tenant_id?: string | null;
  request_id?: string;
  owner_id?: string;
  shared_with?: string[];
  tools?: string[];
  labels?: Record<string, string>;
  parent_run_id?: string;
  lease_s?: number;
  input?: Json;
}

export interface RunsQuery extends PageQuery {
  status?: RunStatus[];
  agent_name?: string;
  owner_id?: string;
  request_id?: string;
  parent_run_id?: string;
  /** Each is `name:value`; a run must have them all. */
  label?: string[];
  created_after?: string;
  created_before?: string;
  tenant_id?: string;
}

export interface AccessRequest {
  owner_id: string;
  shared_with: string[];
}

export interface FinishRequest {
  status: TerminalStatus;
  output?: Json;
  error?: Json;
}

export interface CancelRequest {
  force?: boolean;
}

export interface Heartbeat {
  cancel_requested: boolean;
}

// Events

export interface NewEvent {
  event_type: string;
  data?: JsonObject;
  correlation_id?: string | null;
}

export interface AppendRequest {
  events: NewEvent[];
}

export interface Appended {
  first_sequence_index: number;
  last_sequence_index: number;
  cancel_requested: boolean;
}

/** An event as a reader may see it. */
export interface EventView {
  sequence_index: number;
  event_type: string;
  created_at: string;
  correlation_id: string | null;
  data: JsonObject;
}

export interface EventsQuery {
  after_sequence_index?: number;
  limit?: number;
  event_type?: string[];
  include_payloads?: boolean;
}

/** A page of history. An empty page means the end, for now. */
export interface EventPage<Item = EventView> {
  items: Item[];
  next_cursor: number | null;
}

// Pauses

export interface ToolCall {
  id: string;
  name: string;
  /** The arguments as the model sent them, or null where the worker does not have them. */
  params: JsonObject | null;
  /** The real values, where they differ from `params`. */
  execution_params?: JsonObject;
  target?: ToolTarget;
  editable?: boolean;
}

export interface PauseRequest {
  kind: PauseKind;
  tool_calls?: ToolCall[];
  question?: string;
  options?: string[];
  reason?: string;
  message?: string;
  expires_in_s?: number;
  approvers?: string[];
  exclude_owner?: boolean;
  checkpoint?: Json;
}

export type PendingToolCall = {
  id: string;
  name: string;
  target: ToolTarget;
  params: JsonObject | null;
  args_hidden: boolean;
  editable: boolean;
  /** The paths in `params` that stand for other values, and that an edit must leave as they are. */
  locked_fields: string[];
};

/** What a pause asks, of whom, and until when. */
export type PauseTerms = {
  pause_id: string;
  kind: PauseKind;
  question: string | null;
  options: string[] | null;
  reason: string | null;
  message: string | null;
  /** Null when anyone with `runs:approve` who reaches the run may decide. */
  approvers: string[] | null;
  exclude_owner: boolean;
  created_at: string;
  expires_at: string | null;
};

/** How a pause ended. All null while it is active. */
export interface PauseEnding {
  outcome: PauseOutcome | null;
  answered_by: string | null;
  answered_with_key_id: string | null;
  answered_at: string | null;
}

export type PendingPause = PauseTerms & {
  run_id: string;
  status: PausedStatus;
  pending_tool_calls: PendingToolCall[];
};

export interface InboxItem {
  run: Run;
  pause: PendingPause;
  can_answer: boolean;
}

export interface InboxQuery extends PageQuery {
  kind?: PauseKind;
  agent_name?: string;
  can_answer?: boolean;
}

/** What an answer said about one call: a decision, or a client tool's result. */
export interface CallAnswer {
  approved?: boolean;
  reason?: string | null;
  /** Where present, what was approved: as it was typed or, in a claim, with the real values in place. */
  edited_params?: JsonObject;
  success?: boolean;
  result?: Json;
  error?: Json;
}

/** A call in the audit trail. `params` is null, and the answer absent, where the caller may not see them. */
export type AuditedCall = PendingToolCall & CallAnswer;

/** A pause in the audit trail. */
export interface AuditedPause extends PauseTerms, PauseEnding {
  sequence_index: number;
  tool_calls: AuditedCall[];
  text: string | null;
}

export interface PausesQuery extends PageQuery {
  include_payloads?: boolean;
}

// Answers and claims

export interface ResumeRequest {
  expected_pause_id: string;
}

export interface Decision {
  call_id: string;
  approved: boolean;
  reason?: string;
  /** Replaces the arguments of an editable call. */
  params?: JsonObject;
}

/** Holds either `approved`, with an optional `reason`, or `decisions`. */
export interface ApprovalRequest extends ResumeRequest {
  approved?: boolean;
  reason?: string;
  decisions?: Decision[];
}

export interface InputRequest extends ResumeRequest {
  text: string;
}

export interface ToolResult {
  call_id: string;
  success: boolean;
  result?: Json;
  error?: Json;
}

export interface ToolResultsRequest extends ResumeRequest {
  results: ToolResult[];
}

export interface ClaimRequest {
  wait_s?: number;
  lease_s?: number;
}

export interface ClaimNextRequest extends ClaimRequest {
  agent_name: string;
}

export type ClaimedCall = ToolCall & { target: ToolTarget; editable: boolean } & CallAnswer;

export interface ClaimedPause {
  pause_id: string;
  kind: PauseKind;
  outcome: Exclude<PauseOutcome, 'cancelled'>;
  answered_by: string | null;
  answered_at: string;
  text: string | null;
  checkpoint: Json;
  tool_calls: ClaimedCall[];
}

export interface Claim {
  /** Send it in `Runfeed-Claim` with every write. */
  claim_id: string;
  run: Run;
  pause: ClaimedPause;
  /** The lease now in force, the claim's own or the inherited one. */
  lease_s: number | null;
}

// Feeds

export interface ActivityQuery {
  max_duration_s?: number;
}

export interface LiveQuery extends ActivityQuery {
  after_sequence_index?: number;
  include_payloads?: boolean;
}

/** One lifecycle event on `GET /live`. `run` and `pause` are as they stand at delivery. */
export interface Activity {
  event_type: string;
  sequence_index: number;
  run: Run;
  pause: PendingPause | null;
  /** Whether the caller may answer `pause`. */
  can_answer: boolean;
}

/** The data of the `end` frame. The cursor is a sequence index on a run's feed, and opaque text on `GET /live`. */
export interface FeedEnd<Cursor = number> {
  reason: EndReason;
  cursor: Cursor | null;
}

// Access

export interface Me {
  subject: string;
  groups: string[];
  scopes: Scope[];
  tenant_id: string | null;
  all_tenants: boolean;
  key_id: string | null;
  run_id: string | null;
  expires_at: string | null;
}

export interface KeyRequest {
  subject: string;
  scopes: Scope[];
  groups?: string[];
  tenant_id?: string | null;
  all_tenants?: true;
  expires_in_s?: number;
  run_id?: string;
}

export interface Key extends Me {
  key_id: string;
  issued_by: string;
  created_at: string;
}

export interface IssuedKey extends Key {
  /** The secret. It is shown this once. */
  key: string;
}
