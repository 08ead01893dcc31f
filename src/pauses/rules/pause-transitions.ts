/** The arrows of the status diagram that lead into a pause and out of it. */
import { CancelRequestedError, PauseMismatchError } from '../../domain/errors.js';
import { KIND_RULES, type AnswerForm } from '../../domain/pause-kinds.js';
import { namesOf, type Actor } from '../../domain/reach.js';
import {
  activePause,
  withCheckpoint,
  withEvent,
  withRun,
  withStatus,
  type Snapshot,
} from '../../runs/rules/snapshot.js';
import { assertRunning } from '../../runs/rules/status.js';
import type { CallAnswer, PauseRequest } from '../../wire.js';
import { escalateIfDue, guestsWith, timeAfter } from './escalation.js';
import { pausedEventData } from './pause-views.js';
import { assertQuorumPossible, settled, withVote } from './quorum.js';
import { outcomeOf, type Resolution } from './resolve-answer.js';
import { displayName, type StoredPause } from './stored-pause.js';

export function openPause(
  snapshot: Snapshot,
  pauseId: string,
  request: PauseRequest,
  actor: Actor,
): Snapshot {
  const opened = reopenPause(snapshot, pauseId, request, actor);
  if ((request.required_approvals ?? 1) > 1) assertQuorumPossible(opened.pause as StoredPause, opened.run);
  return opened;
}

/** For terms that were accepted once. To refuse them now would end the run, where a reassignment can still save it. */
export function reopenPause(
  snapshot: Snapshot,
  pauseId: string,
  request: PauseRequest,
  actor: Actor,
): Snapshot {
  const { run, now } = snapshot;
  const {
    kind,
    tool_calls = [],
    approvers,
    expires_in_s,
    exclude_owner = false,
    required_approvals = 1,
  } = request;
  const escalate = request.escalate?.length
    ? request.escalate
        .map(({ after_s, approvers }) => ({ after_s, approvers }))
        .sort((one, other) => one.after_s - other.after_s)
    : undefined;
  const checkpoint = request.checkpoint ?? undefined;
  assertRunning(run.status);
  if (run.cancel_requested) throw new CancelRequestedError();
  const guests = approvers ? guestsWith(run.guests, approvers, escalate) : run.guests;
  const created_at = now.toISOString();

  const pause: StoredPause = {
    pause_id: pauseId,
    run_id: run.id,
    sequence_index: run.last_sequence_index + 1,
    kind,
    tool_calls: tool_calls.map(
      ({ id, name, params, execution_params, target, editable = false, input_schema }) => ({
        id,
        name,
        params,
        execution_params,
        target: target ?? KIND_RULES[kind].target,
        // An edit would change what the others have approved.
        editable: editable && required_approvals === 1,
        input_schema,
      }),
    ),
    question: request.question ?? null,
    options: request.options ?? null,
    schema: request.schema ?? null,
    reason: request.reason ?? null,
    message: request.message ?? null,
    approvers: approvers ?? null,
    exclude_owner,
    required_approvals,
    escalate,
    owner_at_pause: run.owner_id,
    excluded: exclude_owner ? namesOf(actor) : [],
    created_at,
    expires_at: timeAfter(created_at, expires_in_s),
    escalates_at: timeAfter(created_at, escalate?.[0]?.after_s),
    outcome: null,
    answer: {},
    answered_by: null,
    answered_with_key_id: null,
    answered_at: null,
    opened_in: { tenant: run.tenant, agent_name: run.agent_name },
  };
  const opened = withRun(withCheckpoint(snapshot, checkpoint), {
    last_pause_id: pauseId,
    guests,
    is_pause_checkpoint: checkpoint !== undefined,
  });
  return withStatus({ ...opened, pause }, KIND_RULES[kind].status, 'run.paused', pausedEventData(pause));
}

/** Without what has happened to it since. */
export function asOpened(pause: StoredPause, approvers: string[] | null): StoredPause {
  const escalates_at = timeAfter(pause.created_at, pause.escalate?.[0]?.after_s);
  return { ...pause, approvers, escalates_at, outcome: null, answer: {} };
}

/** Whoever comes first to a pause that is past its expiry, a sweep or a request, records that. */
export function expireIfDue(snapshot: Snapshot): Snapshot {
  const pause = activePause(snapshot);
  if (!pause?.expires_at || new Date(pause.expires_at) > snapshot.now) return snapshot;
  const escalated = escalateIfDue(snapshot);
  return resume(
    escalated,
    closedPause(escalated.pause ?? pause, { outcome: 'expired', answer: {} }, pause.expires_at),
  );
}

/** The run with all that time has done to its pause, whether or not a sweep has come to it. */
export function catchUp(snapshot: Snapshot): Snapshot {
  return escalateIfDue(expireIfDue(snapshot));
}

/** The active pause, if it is the one that the caller saw and is answered in that way. */
export function expectedPause(snapshot: Snapshot, pauseId: string, form: AnswerForm): StoredPause {
  const pause = activePause(snapshot);
  if (pause?.pause_id !== pauseId || KIND_RULES[pause.kind].answeredAs !== form)
    throw new PauseMismatchError();
  return pause;
}

export function answerPause(snapshot: Snapshot, pause: StoredPause, resolution: Resolution, actor: Actor) {
  const now = snapshot.now.toISOString();
  if (pause.required_approvals === 1) return resume(snapshot, closedPause(pause, resolution, now, actor));
  const { calls = [] } = resolution.answer;
  const voted = withVote(pause, calls, actor, now);
  const decided = settled(voted);
  if (decided)
    return resume(
      snapshot,
      closedPause(voted, { outcome: outcomeOf(decided), answer: { calls: decided } }, now, actor),
    );
  return withEvent({ ...snapshot, pause: voted }, 'run.approval_recorded', {
    pause_id: pause.pause_id,
    outcome: resolution.outcome,
    answered_by: actor.subject,
    answer_count: voted.answer.votes?.length,
    required_approvals: pause.required_approvals,
    calls: withCallIds(pause, calls),
  });
}

export function closedPause(
  pause: StoredPause,
  { outcome, answer }: Resolution,
  answeredAt: string,
  actor?: Actor,
): StoredPause {
  const votes = pause.answer.votes?.map((vote) => ({ ...vote, aliases: undefined, groups: undefined }));
  return {
    ...pause,
    outcome,
    answer: {
      ...answer,
      answered_by_name: displayName(actor),
      key_issued_by: actor?.keyIssuer,
      votes,
      rejectors: pause.answer.rejectors,
    },
    escalates_at: null,
    answered_by: actor?.subject ?? null,
    answered_with_key_id: actor?.keyId ?? null,
    answered_at: answeredAt,
  };
}

function withCallIds({ tool_calls }: StoredPause, calls: CallAnswer[]): object[] {
  return calls.map((call, at) => ({ call_id: tool_calls[at]?.id, ...call }));
}

function resume(snapshot: Snapshot, pause: StoredPause): Snapshot {
  const { pause_id, kind, outcome, answered_by, answer } = pause;
  const calls = answer.calls && withCallIds(pause, answer.calls);
  const data = { pause_id, kind, outcome, answered_by, text: answer.text, value: answer.value, calls };
  return withStatus({ ...snapshot, pause }, 'queued', 'run.resumed', data);
}
