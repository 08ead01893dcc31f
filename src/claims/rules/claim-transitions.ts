/** The arrows of the status diagram by which a worker gets a run, gives it back or loses it. */
import {
  AlreadyClaimedError,
  ResumableRequiredError,
  RunFinishedError,
  RunNotRunningError,
} from '../../domain/errors.js';
import { LIMITS } from '../../domain/limits.js';
import { expireIfDue } from '../../pauses/rules/pause-transitions.js';
import { endRun, failRun } from '../../runs/rules/run-transitions.js';
import { withCheckpoint, withRun, withStatus, type Snapshot } from '../../runs/rules/snapshot.js';
import { assertRunning, isTerminal } from '../../runs/rules/status.js';
import type { StoredRun } from '../../runs/run.entity.js';
import type { CheckpointRequest, ClaimRequest, ReleaseRequest } from '../../wire.js';

/** A worker that knows nothing of `progress` or a null `pause` must not get such a run. */
export const needsResumable = (run: StoredRun) => run.started_queued || run.handed_on;

/** Throws `RunNotRunningError` while the run is still paused. */
export function claimRun(given: Snapshot, claimId: string, request: ClaimRequest): Snapshot {
  const snapshot = failIfNotStarted(expireIfDue(given));
  const { status, last_pause_id, lease_s } = snapshot.run;
  if (isTerminal(status)) throw new RunFinishedError(undefined, { runStatus: status });
  if (status === 'running') throw new AlreadyClaimedError();
  if (needsResumable(snapshot.run) && !request.resumable) throw new ResumableRequiredError();
  if (status !== 'queued') throw new RunNotRunningError();
  const running = withStatus(snapshot, 'running', 'run.claimed', { pause_id: last_pause_id });
  const claimed = withRun(running, {
    claim_id: claimId,
    lease_s: request.lease_s ?? lease_s ?? request.default_lease_s ?? null,
    start_by: null,
  });
  if (!request.tools?.length) return claimed;
  const tools = [...new Set([...request.tools, ...(claimed.tools ?? [])])];
  return { ...claimed, tools: tools.slice(0, LIMITS.listItems) };
}

export function failIfNotStarted(snapshot: Snapshot): Snapshot {
  const { start_by } = snapshot.run;
  return start_by && start_by <= snapshot.now ? failRun(snapshot, 'not_started') : snapshot;
}

export function saveCheckpoint(snapshot: Snapshot, { checkpoint }: CheckpointRequest): Snapshot {
  assertRunning(snapshot.run.status);
  return withCheckpoint(snapshot, checkpoint);
}

export function releaseRun(snapshot: Snapshot, { checkpoint }: ReleaseRequest): Snapshot {
  assertRunning(snapshot.run.status);
  return queueAgain(withCheckpoint(snapshot, checkpoint ?? undefined), 'run.released', snapshot.run.attempt);
}

export function loseWorker(snapshot: Snapshot): Snapshot {
  const { attempt, max_attempts } = snapshot.run;
  return attempt < max_attempts
    ? queueAgain(snapshot, 'run.requeued', attempt + 1)
    : failRun(snapshot, 'worker_lost');
}

/** A run that was asked to cancel ends instead: the next worker could only do the same. */
function queueAgain(snapshot: Snapshot, eventType: `run.${string}`, attempt: number): Snapshot {
  const { cancel_requested, cancelled_by } = snapshot.run;
  if (cancel_requested) return endRun(snapshot, 'cancelled', { requested_by: cancelled_by });
  return withStatus(withRun(snapshot, { attempt, handed_on: true }), 'queued', eventType, { attempt });
}
