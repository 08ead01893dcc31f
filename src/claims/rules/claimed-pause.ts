/** A pause as a worker gets it back. Nothing else gives out an approval's execution values. */
import type { Json } from '../../domain/json.js';
import { isApproval } from '../../domain/pause-kinds.js';
import { withRealValues } from '../../pauses/rules/edits.js';
import { givenAnswers } from '../../pauses/rules/pause-views.js';
import { outcomeOf } from '../../pauses/rules/resolve-answer.js';
import type { AnsweredCall, StoredPause } from '../../pauses/rules/stored-pause.js';
import type { ClaimedCall, ClaimedPause } from '../../wire.js';

/** With the calls that it carries, each under its latest answer. */
export function answeredCalls(pause: StoredPause): AnsweredCall[] {
  // An expired approval says so on each call too, so that no worker takes a missing decision for consent.
  const unanswered = isApproval(pause) ? { approved: false, reason: null } : {};
  const own = pause.tool_calls.map((call, at): AnsweredCall => {
    const reply = pause.answer.calls?.[at];
    const edit = reply?.edited_params !== undefined && {
      edited_params: withRealValues(call, reply.edited_params),
      typed_params: reply.edited_params,
    };
    return { ...call, ...(reply ?? unanswered), ...edit, since: pause.sequence_index };
  });
  if (!pause.carried) return own;
  const askedAgain = new Map(own.map((call) => [call.id, call]));
  return pause.carried.map((call) => {
    const again = askedAgain.get(call.id);
    if (!again) return call;
    const { approved, reason, since } = again;
    const { edited_params, typed_params } = approved && again.edited_params === undefined ? call : again;
    return { ...call, approved, reason, since, edited_params, typed_params, asked_again: true };
  });
}

export function claimedPause(pause: StoredPause, calls: ClaimedCall[], checkpoint: Json): ClaimedPause {
  const { pause_id, kind, outcome, answered_by, answered_at, answer } = pause;
  if (outcome === null || outcome === 'cancelled' || answered_at === null)
    throw new Error('A claimed pause has no answer');
  const approvesNothing = outcome === 'expired' && !calls.some(({ approved }) => approved);
  return {
    pause_id,
    kind,
    // It must be true of the calls that are listed.
    outcome: pause.carried && !approvesNothing ? outcomeOf(calls) : outcome,
    answered_by,
    answered_at,
    text: answer.text ?? null,
    value: answer.value ?? null,
    answers: givenAnswers(pause, 'reasons'),
    checkpoint,
    tool_calls: calls,
  };
}
