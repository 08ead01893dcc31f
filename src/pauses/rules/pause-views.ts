/** Every way in which a pause is shown to a reader. None gives out an approval's execution values. */
import type { Json } from '../../domain/json.js';
import { LIMITS } from '../../domain/limits.js';
import { isApproval, KIND_RULES } from '../../domain/pause-kinds.js';
import type { Actor } from '../../domain/reach.js';
import type { AuditedPause, PauseTerms, PendingPause, PendingToolCall } from '../../wire.js';
import { levelFor, type Audience, type ViewLevel } from './audience.js';
import { lockedFields } from './edits.js';
import { isNamedIn, type StoredCall, type StoredPause } from './stored-pause.js';

function showCall(pause: StoredPause, call: StoredCall, params: Json): PendingToolCall {
  const { id, name, target, editable } = call;
  const locked_fields =
    params === call.params ? lockedFields(call, LIMITS.lockedFields / pause.tool_calls.length) : [];
  return { id, name, target, params, args_hidden: params === null, editable, locked_fields };
}

function pendingParams(pause: StoredPause, call: StoredCall, level: ViewLevel): Json {
  if (level === 'guest') return null;
  switch (KIND_RULES[pause.kind].shows) {
    case 'params':
      return call.params;
    case 'execution_params':
      return level === 'reader' ? null : (call.execution_params ?? call.params);
  }
}

function showTerms(pause: StoredPause, withWords: boolean): PauseTerms {
  return {
    pause_id: pause.pause_id,
    kind: pause.kind,
    question: withWords ? pause.question : null,
    options: withWords ? pause.options : null,
    reason: withWords ? pause.reason : null,
    message: withWords ? pause.message : null,
    approvers: pause.approvers,
    exclude_owner: pause.exclude_owner,
    created_at: pause.created_at,
    expires_at: pause.expires_at,
  };
}

export function pendingPause(pause: StoredPause, audience: Audience): PendingPause {
  const level = levelFor(audience, pause);
  return {
    run_id: pause.run_id,
    status: KIND_RULES[pause.kind].status,
    ...showTerms(pause, level !== 'guest'),
    pending_tool_calls: pause.tool_calls.map((call) =>
      showCall(pause, call, pendingParams(pause, call, level)),
    ),
  };
}

/** The stored data of `run.paused`: model-sent arguments only. */
export function pausedEventData(pause: StoredPause): PendingPause {
  return {
    ...pendingPause(pause, 'guest'),
    ...showTerms(pause, true),
    pending_tool_calls: pause.tool_calls.map((call) => showCall(pause, call, call.params)),
  };
}

/** Someone who may approve. Where it is not known who, they count as named by no pause. */
export interface Approver {
  actor?: Actor;
}

function showsPast(pause: StoredPause, level: ViewLevel, approver: Approver | undefined): boolean {
  if (level === 'payloads') return true;
  if (!approver || level === 'guest' || !isApproval(pause)) return false;
  const { actor } = approver;
  return pause.approvers === null ? !actor?.isGuest : actor !== undefined && isNamedIn(pause, actor);
}

export function auditedPause(
  pause: StoredPause,
  audience: Audience,
  approver: Approver | undefined,
): AuditedPause {
  const level = levelFor(audience, pause);
  const active = pause.outcome === null;
  const open = active ? level !== 'guest' : showsPast(pause, level, approver);
  return {
    ...showTerms(pause, open),
    sequence_index: pause.sequence_index,
    tool_calls: pause.tool_calls.map((call, at) => {
      if (active) return showCall(pause, call, pendingParams(pause, call, level));
      return open
        ? { ...showCall(pause, call, call.params), ...pause.answer.calls?.[at] }
        : showCall(pause, call, null);
    }),
    outcome: pause.outcome,
    answered_by: pause.answered_by,
    answered_with_key_id: pause.answered_with_key_id,
    answered_at: pause.answered_at,
    text: open ? (pause.answer.text ?? null) : null,
  };
}
