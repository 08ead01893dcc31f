/** The status diagram: each function is one arrow. */
import type { Resolution } from '../../domain/answers.js';
import type { PauseRequest } from '../../domain/arguments/pauses.js';
import type { AccessRequest, FinishRequest } from '../../domain/arguments/runs.js';
import {
  AlreadyClaimedError,
  CancelRequestedError,
  ForbiddenError,
  InvalidArgumentError,
  RunFinishedError,
  RunNotRunningError,
} from '../../domain/errors.js';
import { LIMITS } from '../../domain/limits.js';
import type { StoredPause } from '../../domain/pauses.js';
import { namesOf, type Actor } from '../../domain/reach.js';
import { assertRunning, isTerminal, STATUS_OF_KIND, TERMINAL_EVENT } from '../../domain/status.js';
import { entryKey, isSameSubject } from '../../domain/subjects.js';
import type { TerminalStatus } from '../../domain/wire.js';
import { pausedEventData } from '../../views/pause-views.js';
import { activePause, withEvent, withRun, withStatus, type Snapshot } from './snapshot.js';

export function openPause(
  snapshot: Snapshot,
  pauseId: string,
  request: PauseRequest,
  actor: Actor,
): Snapshot {
  const { run, now } = snapshot;
  const { kind, approvers, expires_in_s, exclude_owner = false } = request;
  assertRunning(run.status);
  if (run.cancel_requested) throw new CancelRequestedError();
  const guests = approvers ? [...new Set([...run.guests, ...approvers.map(entryKey)])] : run.guests;
  if (guests.length > LIMITS.listItems) {
    throw new InvalidArgumentError(
      `approvers would give the run more than ${LIMITS.listItems} guests. Name groups instead.`,
    );
  }

  const pause: StoredPause = {
    pause_id: pauseId,
    run_id: run.id,
    sequence_index: run.last_sequence_index + 1,
    kind,
    tool_calls: request.tool_calls.map(
      ({ id, name, params, execution_params, target, editable = false }) => ({
        id,
        name,
        params,
        execution_params,
        target: target ?? (kind === 'client_tool' ? 'client' : 'server'),
        editable,
      }),
    ),
    question: request.question ?? null,
    options: request.options ?? null,
    reason: request.reason ?? null,
    message: request.message ?? null,
    approvers: approvers ?? null,
    exclude_owner,
    owner_at_pause: run.owner_id,
    excluded: exclude_owner ? namesOf(actor) : [],
    created_at: now.toISOString(),
    expires_at:
      expires_in_s === undefined ? null : new Date(now.getTime() + expires_in_s * 1000).toISOString(),
    outcome: null,
    answer: {},
    answered_by: null,
    answered_with_key_id: null,
    answered_at: null,
  };
  const opened = { ...withRun(snapshot, { last_pause_id: pauseId, guests }), pause };
  return withStatus(
    { ...opened, checkpoint: request.checkpoint },
    STATUS_OF_KIND[kind],
    'run.paused',
    pausedEventData(pause),
  );
}

/** Whoever comes first to a pause that is past its expiry, a sweep or a request, records that. */
export function expireIfDue(snapshot: Snapshot): Snapshot {
  const pause = activePause(snapshot);
  if (!pause?.expires_at || new Date(pause.expires_at) > snapshot.now) return snapshot;
  return resume(snapshot, closed(pause, { outcome: 'expired', answer: {} }, pause.expires_at));
}

export function answerPause(snapshot: Snapshot, pause: StoredPause, resolution: Resolution, actor: Actor) {
  return resume(snapshot, closed(pause, resolution, snapshot.now.toISOString(), actor));
}

function closed(pause: StoredPause, resolution: Resolution, answeredAt: string, actor?: Actor): StoredPause {
  return {
    ...pause,
    ...resolution,
    answered_by: actor?.subject ?? null,
    answered_with_key_id: actor?.keyId ?? null,
    answered_at: answeredAt,
  };
}

function resume(snapshot: Snapshot, pause: StoredPause): Snapshot {
  const { pause_id, kind, outcome, answered_by, answer, tool_calls } = pause;
  const calls = answer.calls?.map((call, index) => ({ call_id: tool_calls[index]?.id, ...call }));
  const data = { pause_id, kind, outcome, answered_by, text: answer.text, calls };
  return withStatus({ ...snapshot, pause }, 'queued', 'run.resumed', data);
}

/** Throws `RunNotRunningError` while the run is still paused. */
export function claim(given: Snapshot, claimId: string, leaseS: number | undefined): Snapshot {
  const snapshot = expireIfDue(given);
  const { status, last_pause_id, lease_s } = snapshot.run;
  if (isTerminal(status)) throw new RunFinishedError(undefined, { runStatus: status });
  if (status === 'running') throw new AlreadyClaimedError();
  if (status !== 'queued') throw new RunNotRunningError();
  const running = withStatus(snapshot, 'running', 'run.claimed', { pause_id: last_pause_id });
  return withRun(running, { claim_id: claimId, lease_s: leaseS ?? lease_s });
}

function end(snapshot: Snapshot, status: TerminalStatus, details: object): Snapshot {
  return withStatus(snapshot, status, TERMINAL_EVENT[status], { status, ...details });
}

export function finish(snapshot: Snapshot, { status, output, error }: FinishRequest, actor: Actor): Snapshot {
  assertRunning(snapshot.run.status);
  if (status !== 'cancelled') return end(snapshot, status, { output, error });
  const requested_by = snapshot.run.cancelled_by ?? actor.subject;
  return end(withRun(snapshot, { cancelled_by: requested_by }), status, { requested_by, output, error });
}

export function loseWorker(snapshot: Snapshot): Snapshot {
  return end(snapshot, 'error', { failure_reason: 'worker_lost' });
}

/** A finished run only keeps the mark, which stops it from gaining children. */
export function cancel(given: Snapshot, force: boolean, actor: Actor): Snapshot {
  const requested = { requested_by: actor.subject };
  const marked = given.run.cancelled_by === null ? withRun(given, { cancelled_by: actor.subject }) : given;
  const snapshot = expireIfDue(marked);
  const { run, now } = snapshot;
  if (isTerminal(run.status)) return snapshot;
  if (run.status === 'running' && !force) {
    if (run.cancel_requested) return snapshot;
    return withEvent(withRun(snapshot, { cancel_requested: true }), 'run.cancel_requested', requested);
  }
  const active = activePause(snapshot);
  const pause = active && closed(active, { outcome: 'cancelled', answer: {} }, now.toISOString(), actor);
  return end({ ...snapshot, pause: pause ?? snapshot.pause }, 'cancelled', requested);
}

/** `holder`, if given, must own the run or have created it. Only the guests of the active pause stay. */
export function setAccess(snapshot: Snapshot, request: AccessRequest, holder: string | undefined): Snapshot {
  const { run, now } = snapshot;
  if (holder !== undefined && ![run.owner_id, run.created_by].some((each) => isSameSubject(each, holder))) {
    throw new ForbiddenError(
      "Only the run's owner, its creator or a holder of runs:all can change who reaches it.",
    );
  }
  const current = expireIfDue(snapshot);
  const pause = activePause(current);
  const named = new Set(pause?.approvers?.map(entryKey));
  const changed = withRun(current, {
    owner_id: request.owner_id,
    shared_with: [...new Set(request.shared_with)],
    guests: run.guests.filter((guest) => named.has(guest)),
    updated_at: now,
  });
  // Handing the run on must not let its owner decide.
  if (!pause?.exclude_owner || pause.excluded.includes(run.owner_id)) return changed;
  return { ...changed, pause: { ...pause, excluded: [...pause.excluded, run.owner_id] } };
}
