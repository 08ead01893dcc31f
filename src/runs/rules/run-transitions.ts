/** The arrows of the status diagram that begin and end a run, and the change of its access. */
import { ForbiddenError } from '../../domain/errors.js';
import type { Actor } from '../../domain/reach.js';
import { entryKey, isSameSubject } from '../../domain/subjects.js';
import { closedPause, expireIfDue } from '../../pauses/rules/pause-transitions.js';
import type { AccessRequest, CreateRunRequest, FinishRequest, TerminalStatus } from '../../wire.js';
import type { StoredRun } from '../run.entity.js';
import { activePause, withEvent, withRun, withStatus, type Snapshot } from './snapshot.js';
import { assertRunning, isTerminal, TERMINAL_EVENT } from './status.js';

interface Beginning {
  id: string;
  claimId: string;
  tenant: string;
  now: Date;
}

export function startRun(
  { id, claimId, tenant, now }: Beginning,
  request: CreateRunRequest,
  actor: Actor,
): Snapshot {
  const { agent_name, input } = request;
  const run: StoredRun = {
    id,
    tenant,
    agent_name,
    status: 'running',
    owner_id: request.owner_id ?? actor.subject,
    created_by: actor.subject,
    creator_aliases: [...(actor.aliases ?? [])],
    shared_with: [...new Set(request.shared_with)],
    guests: [],
    labels: request.labels ?? {},
    request_id: request.request_id ?? null,
    claim_id: claimId,
    parent_run_id: request.parent_run_id ?? null,
    last_pause_id: null,
    cancel_requested: false,
    cancelled_by: null,
    last_sequence_index: -1,
    lease_s: request.lease_s ?? null,
    size: 0,
    created_at: now,
    updated_at: now,
    status_at: now,
  };
  return withEvent({ run, events: [], now }, 'run.started', { agent_name, input });
}

function end(snapshot: Snapshot, status: TerminalStatus, details: object): Snapshot {
  return withStatus(snapshot, status, TERMINAL_EVENT[status], { status, ...details });
}

export function finishRun(
  snapshot: Snapshot,
  { status, output, error }: FinishRequest,
  actor: Actor,
): Snapshot {
  assertRunning(snapshot.run.status);
  if (status !== 'cancelled') return end(snapshot, status, { output, error });
  const requested_by = snapshot.run.cancelled_by ?? actor.subject;
  return end(withRun(snapshot, { cancelled_by: requested_by }), status, { requested_by, output, error });
}

export function loseWorker(snapshot: Snapshot): Snapshot {
  return end(snapshot, 'error', { failure_reason: 'worker_lost' });
}

/** A finished run only keeps the mark, which stops it from gaining children. */
export function cancelRun(given: Snapshot, force: boolean, actor: Actor): Snapshot {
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
  const pause = active && closedPause(active, { outcome: 'cancelled', answer: {} }, now.toISOString(), actor);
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
