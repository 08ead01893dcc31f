import { FAILURE_REASONS, PAUSE_KINDS, PAUSE_OUTCOMES, RUN_STATUSES, TOOL_TARGETS } from '../../wire.js';
import type { FieldKind, FieldRules, ViewRules } from './view-rules.js';

const status: FieldKind = { enum: RUN_STATUSES };
const kind: FieldKind = { enum: PAUSE_KINDS };
const outcome: FieldKind = { enum: PAUSE_OUTCOMES };
const names: FieldKind = { list: 'text' };
const target: FieldKind = { enum: TOOL_TARGETS };

const ended: FieldRules = { status, failure_reason: { enum: FAILURE_REASONS } };
const message: FieldRules = { message_id: 'id', text: 'text' };
const failure: FieldRules = {
  status_code: 'number',
  attempt: 'number',
  duration_ms: 'number',
  retryable: 'boolean',
};
const tool: FieldRules = { tool_name: 'tool', target, success: 'boolean', duration_ms: 'number' };

/** Prompts, reasoning, provider bodies, tool arguments and results, error text and people's answers have no rule, on purpose. */
export const DEFAULT_RULES: ViewRules = {
  'run.started': { agent_name: 'text' },
  'run.paused': {
    status,
    kind,
    pause_id: 'id',
    pending_tool_calls: { list: { object: { name: 'text', target } } },
  },
  'run.approval_recorded': {
    pause_id: 'id',
    outcome,
    answered_by: 'text',
    answer_count: 'number',
    required_approvals: 'number',
  },
  'run.escalated': { pause_id: 'id', approvers: names },
  'run.reassigned': { pause_id: 'id', approvers: names, reassigned_by: 'text', dropped_answers: names },
  'run.resumed': { pause_id: 'id', kind, outcome, answered_by: 'text' },
  'run.claimed': { pause_id: 'id' },
  'run.released': { attempt: 'number' },
  'run.requeued': { attempt: 'number' },
  'run.cancel_requested': { requested_by: 'text' },
  'run.completed': ended,
  'run.error': ended,
  'run.cancelled': { status, requested_by: 'text' },
  'message.delta': message,
  'message.completed': message,
  'message.discarded': { message_id: 'id' },
  'agent.handoff': { from: 'text', to: 'text' },
  'llm.completed': {
    model: 'text',
    input_tokens: 'number',
    output_tokens: 'number',
    cache_read_input_tokens: 'number',
    cache_creation_input_tokens: 'number',
    reasoning_tokens: 'number',
    cost_usd: 'number',
    duration_ms: 'number',
    has_tool_calls: 'boolean',
  },
  'llm.failed': failure,
  'provider.retry': failure,
  'tool.started': tool,
  'tool.completed': tool,
};
