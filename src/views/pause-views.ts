/** Every way in which a pause is shown. Only `claimedPause` gives out an approval's execution values. */
import type { Json, JsonObject } from '../domain/json.js';
import type { StoredCall, StoredPause } from '../domain/pauses.js';
import { STATUS_OF_KIND } from '../domain/status.js';
import type { AuditedPause, ClaimedPause, PendingPause, PendingToolCall } from '../domain/wire.js';
import type { Audience } from './audience.js';

function showCall({ id, name, target, editable }: StoredCall, params: JsonObject | null): PendingToolCall {
  return { id, name, target, params, args_hidden: params === null, editable };
}

function pendingParams(pause: StoredPause, call: StoredCall, audience: Audience): JsonObject | null {
  if (pause.kind !== 'client_tool') return call.params;
  return audience === 'reader' ? null : (call.execution_params ?? call.params);
}

export function pendingPause(pause: StoredPause, audience: Audience): PendingPause {
  return {
    run_id: pause.run_id,
    status: STATUS_OF_KIND[pause.kind],
    kind: pause.kind,
    pause_id: pause.pause_id,
    pending_tool_calls: pause.tool_calls.map((call) => showCall(call, pendingParams(pause, call, audience))),
    question: pause.question,
    options: pause.options,
    reason: pause.reason,
    message: pause.message,
    approvers: pause.approvers,
    exclude_owner: pause.exclude_owner,
    created_at: pause.created_at,
    expires_at: pause.expires_at,
  };
}

/** The stored data of `run.paused`: model-sent arguments only. */
export function pausedEventData(pause: StoredPause): JsonObject {
  return {
    ...pendingPause(pause, 'reader'),
    pending_tool_calls: pause.tool_calls.map((call) => showCall(call, call.params)),
  };
}

export function auditedPause(pause: StoredPause, audience: Audience, isApprover: boolean): AuditedPause {
  const active = pause.outcome === null;
  const open = active || audience === 'payloads' || (isApprover && pause.kind === 'approval');
  return {
    pause_id: pause.pause_id,
    kind: pause.kind,
    sequence_index: pause.sequence_index,
    tool_calls: pause.tool_calls.map((call, at) => {
      if (active) return showCall(call, pendingParams(pause, call, audience));
      return open ? { ...showCall(call, call.params), ...pause.answer.calls?.[at] } : showCall(call, null);
    }),
    question: open ? pause.question : null,
    options: open ? pause.options : null,
    reason: open ? pause.reason : null,
    message: open ? pause.message : null,
    approvers: pause.approvers,
    exclude_owner: pause.exclude_owner,
    created_at: pause.created_at,
    expires_at: pause.expires_at,
    outcome: pause.outcome,
    answered_by: pause.answered_by,
    answered_with_key_id: pause.answered_with_key_id,
    answered_at: pause.answered_at,
    text: open ? (pause.answer.text ?? null) : null,
  };
}

export function claimedPause(pause: StoredPause, checkpoint: Json): ClaimedPause {
  const { pause_id, kind, outcome, answered_by, answered_at, answer } = pause;
  if (outcome === null || outcome === 'cancelled' || answered_at === null)
    throw new Error('A claimed pause has no answer');
  // An expired approval says so on each call too, so that no worker takes a missing decision for consent.
  const unanswered = kind === 'approval' ? { approved: false, reason: null } : {};
  const tool_calls = pause.tool_calls.map((call, at) => ({ ...call, ...(answer.calls?.[at] ?? unanswered) }));
  return {
    pause_id,
    kind,
    outcome,
    answered_by,
    answered_at,
    text: answer.text ?? null,
    checkpoint,
    tool_calls,
  };
}
