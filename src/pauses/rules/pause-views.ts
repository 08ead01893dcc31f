/** Every way in which a pause is shown to a reader. None gives out an approval's execution values. */
import type { Json } from '../../domain/json.js';
import { LIMITS } from '../../domain/limits.js';
import { isApproval, KIND_RULES } from '../../domain/pause-kinds.js';
import type { Actor } from '../../domain/reach.js';
import type {
  AuditedPause,
  CallAnswer,
  GivenAnswer,
  PauseTerms,
  PendingPause,
  PendingToolCall,
  Scope,
} from '../../wire.js';
import { levelFor, type Audience, type ViewLevel } from './audience.js';
import { lockedFields } from './edits.js';
import { nextEscalation } from './escalation.js';
import { outcomeOf } from './resolve-answer.js';
import {
  hasAnswered,
  isAmong,
  isNamedIn,
  rejectorOf,
  type StoredCall,
  type StoredPause,
} from './stored-pause.js';

function showCall(pause: StoredPause, call: StoredCall, params: Json): PendingToolCall {
  const { id, name, target, editable } = call;
  const locked_fields =
    params === call.params ? lockedFields(call, LIMITS.lockedFields / pause.tool_calls.length) : [];
  const shown: PendingToolCall = {
    id,
    name,
    target,
    params,
    args_hidden: params === null,
    editable,
    locked_fields,
  };
  if (call.input_schema && params !== null) shown.input_schema = call.input_schema;
  return shown;
}

function showRejector(pause: StoredPause, at: number) {
  const rejector = rejectorOf(pause, at);
  return (
    rejector && { rejected_by: rejector.answered_by, rejected_by_name: rejector.answered_by_name ?? null }
  );
}

function pendingCalls(pause: StoredPause, level: ViewLevel): PendingToolCall[] {
  return pause.tool_calls.map((call, at) => {
    const shown = showCall(pause, call, pendingParams(pause, call, level));
    const showsRejection = pause.answer.rejections?.[at] && level !== 'guest';
    return showsRejection ? { ...shown, rejected: true, ...showRejector(pause, at) } : shown;
  });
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
    schema: withWords ? pause.schema : null,
    reason: withWords ? pause.reason : null,
    message: withWords ? pause.message : null,
    approvers: pause.approvers,
    exclude_owner: pause.exclude_owner,
    required_approvals: pause.required_approvals,
    created_at: pause.created_at,
    expires_at: pause.expires_at,
  };
}

/** How much of each answer is shown: who gave it, also what they decided of each call, or also why. */
type Detail = 'people' | 'decisions' | 'reasons';

/** An answer that closed the pause by itself is stored as the pause's own, and not as a vote. */
export function givenAnswers(pause: StoredPause, detail: Detail): GivenAnswer[] {
  const decisionsOf = (calls: CallAnswer[] = []) =>
    detail === 'people' || !isApproval(pause)
      ? []
      : pause.tool_calls.map(({ id: call_id }, at) => {
          const { approved = false, reason = null } = calls[at] ?? {};
          return detail === 'reasons' ? { call_id, approved, reason } : { call_id, approved };
        });
  const { outcome, answered_by, answered_with_key_id, answered_at, answer } = pause;
  if (answer.votes) {
    return answer.votes.map((vote) => ({
      answered_by: vote.answered_by,
      answered_by_name: vote.answered_by_name ?? null,
      answered_with_key_id: vote.answered_with_key_id,
      key_issued_by: vote.key_issued_by,
      answered_at: vote.answered_at,
      outcome: outcomeOf(vote.calls),
      decisions: decisionsOf(vote.calls),
    }));
  }
  if (!outcome || outcome === 'expired' || outcome === 'cancelled' || !answered_by || !answered_at) return [];
  const [key_issued_by, decisions] = [answer.key_issued_by ?? null, decisionsOf(answer.calls)];
  const answered_by_name = answer.answered_by_name ?? null;
  return [
    { answered_by, answered_by_name, answered_with_key_id, key_issued_by, answered_at, outcome, decisions },
  ];
}

/** Who is looking at a pause. Where that is not known, no pause names them. */
export interface Onlooker {
  actor?: Actor;
  /** They hold `runs:approve`. */
  asApprover?: boolean;
  /** They hold `runs:audit`, which gives a guest nothing. */
  asAuditor?: boolean;
}

/** Only a scope that is known to be held counts. */
export function onlookerOf(actor: (Actor & { scopes?: readonly Scope[] }) | undefined): Onlooker {
  const { scopes = [] } = actor ?? {};
  return { actor, asApprover: scopes.includes('runs:approve'), asAuditor: scopes.includes('runs:audit') };
}

/** What an active pause shows to one person beyond what their audience sees. */
export interface Standing {
  seesReasons: boolean;
  hasAnswered: boolean;
}

const NO_STANDING: Standing = { seesReasons: false, hasAnswered: false };

export function standingOf(pause: StoredPause, level: ViewLevel, onlooker: Onlooker): Standing {
  if (!pause.answer.votes) return NO_STANDING;
  const { actor } = onlooker;
  return {
    seesReasons: showsPast(pause, level, onlooker),
    hasAnswered: !!actor && hasAnswered(actor, pause),
  };
}

function showsPast(
  pause: StoredPause,
  level: ViewLevel,
  { actor, asApprover, asAuditor }: Onlooker,
): boolean {
  if (level === 'payloads') return true;
  if (level === 'guest' || !isApproval(pause)) return false;
  if (asAuditor === true && !actor?.isGuest) return true;
  if (asApprover !== true) return false;
  if (pause.approvers === null) return !actor?.isGuest;
  // Naming oneself in a reassignment must not open what only the approvers see.
  return actor !== undefined && isNamedIn(pause, actor) && !isAmong(actor, pause.excluded);
}

export function pendingPause(pause: StoredPause, audience: Audience, standing = NO_STANDING): PendingPause {
  const level = levelFor(audience, pause);
  const pending: PendingPause = {
    run_id: pause.run_id,
    status: KIND_RULES[pause.kind].status,
    ...showTerms(pause, level !== 'guest'),
    pending_tool_calls: pendingCalls(pause, level),
    answers: givenAnswers(
      pause,
      level === 'guest' ? 'people' : standing.seesReasons ? 'reasons' : 'decisions',
    ),
    escalates_at: pause.escalates_at,
    escalates_to: nextEscalation(pause),
  };
  if (standing.hasAnswered) pending.has_answered = true;
  return pending;
}

/** The stored data of `run.paused`: model-sent arguments only. */
export function pausedEventData(pause: StoredPause): PendingPause {
  return {
    ...pendingPause(pause, 'guest'),
    ...showTerms(pause, true),
    pending_tool_calls: pause.tool_calls.map((call) => showCall(pause, call, call.params)),
  };
}

export function auditedPause(pause: StoredPause, audience: Audience, onlooker: Onlooker): AuditedPause {
  const level = levelFor(audience, pause);
  const [active, seesPast] = [pause.outcome === null, showsPast(pause, level, onlooker)];
  const open = active ? level !== 'guest' : seesPast;
  const pastCall = (call: StoredCall, at: number) =>
    open
      ? { ...showCall(pause, call, call.params), ...pause.answer.calls?.[at], ...showRejector(pause, at) }
      : showCall(pause, call, null);
  return {
    ...showTerms(pause, open),
    sequence_index: pause.sequence_index,
    tool_calls: active ? pendingCalls(pause, level) : pause.tool_calls.map(pastCall),
    outcome: pause.outcome,
    answered_by: pause.answered_by,
    answered_by_name: pause.answer.answered_by_name ?? null,
    answered_with_key_id: pause.answered_with_key_id,
    answered_at: pause.answered_at,
    text: open ? (pause.answer.text ?? null) : null,
    value: open ? (pause.answer.value ?? null) : null,
    answers: givenAnswers(pause, seesPast ? 'reasons' : open ? 'decisions' : 'people'),
  };
}
