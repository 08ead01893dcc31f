/** The arrows of the status diagram that lead into a pause and out of it. */
import { CancelRequestedError, InvalidArgumentError } from '../../domain/errors.js';
import { LIMITS } from '../../domain/limits.js';
import { KIND_RULES } from '../../domain/pause-kinds.js';
import { namesOf, type Actor } from '../../domain/reach.js';
import { entryKey } from '../../domain/subjects.js';
import {
  activePause,
  withCheckpoint,
  withRun,
  withStatus,
  type Snapshot,
} from '../../runs/rules/snapshot.js';
import { assertRunning } from '../../runs/rules/status.js';
import type { PauseRequest } from '../../wire.js';
import { pausedEventData } from './pause-views.js';
import type { Resolution } from './resolve-answer.js';
import type { StoredPause } from './stored-pause.js';

export function openPause(
  snapshot: Snapshot,
  pauseId: string,
  request: PauseRequest,
  actor: Actor,
): Snapshot {
  const { run, now } = snapshot;
  const { kind, tool_calls = [], approvers, expires_in_s, exclude_owner = false } = request;
  const checkpoint = request.checkpoint ?? undefined;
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
    tool_calls: tool_calls.map(({ id, name, params, execution_params, target, editable = false }) => ({
      id,
      name,
      params,
      execution_params,
      target: target ?? KIND_RULES[kind].target,
      editable,
    })),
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
  const opened = withRun(withCheckpoint(snapshot, checkpoint), {
    last_pause_id: pauseId,
    guests,
    is_pause_checkpoint: checkpoint !== undefined,
  });
  return withStatus({ ...opened, pause }, KIND_RULES[kind].status, 'run.paused', pausedEventData(pause));
}

/** Whoever comes first to a pause that is past its expiry, a sweep or a request, records that. */
export function expireIfDue(snapshot: Snapshot): Snapshot {
  const pause = activePause(snapshot);
  if (!pause?.expires_at || new Date(pause.expires_at) > snapshot.now) return snapshot;
  return resume(snapshot, closedPause(pause, { outcome: 'expired', answer: {} }, pause.expires_at));
}

export function answerPause(snapshot: Snapshot, pause: StoredPause, resolution: Resolution, actor: Actor) {
  return resume(snapshot, closedPause(pause, resolution, snapshot.now.toISOString(), actor));
}

export function closedPause(
  pause: StoredPause,
  resolution: Resolution,
  answeredAt: string,
  actor?: Actor,
): StoredPause {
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
