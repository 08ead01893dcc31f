/** The arrows of the status diagram that begin and end a run, and the changes of its access and labels. */
import { ForbiddenError, InvalidArgumentError } from '../../domain/errors.js';
import { JsonText, stringifyJson } from '../../domain/json.js';
import { LIMITS } from '../../domain/limits.js';
import type { Actor } from '../../domain/reach.js';
import { entryKey, isSameSubject } from '../../domain/subjects.js';
import { closedPause, expireIfDue } from '../../pauses/rules/pause-transitions.js';
import { isAmong, voterOf } from '../../pauses/rules/stored-pause.js';
import type {
  AccessRequest,
  CreateRunRequest,
  FailureReason,
  FinishRequest,
  LabelsRequest,
  TerminalStatus,
} from '../../wire.js';
import type { StoredRun } from '../run.entity.js';
import { activePause, withCheckpoint, withEvent, withRun, withStatus, type Snapshot } from './snapshot.js';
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
  const { agent_name, input, queued = false, start_by_s } = request;
  const run: StoredRun = {
    id,
    tenant,
    agent_name,
    status: queued ? 'queued' : 'running',
    owner_id: request.owner_id ?? actor.subject,
    created_by: actor.subject,
    creator_aliases: [...(actor.aliases ?? [])],
    shared_with: [...new Set(request.shared_with)],
    guests: [],
    labels: request.labels ?? {},
    request_id: request.request_id ?? null,
    claim_id: queued ? null : claimId,
    parent_run_id: request.parent_run_id ?? null,
    last_pause_id: null,
    cancel_requested: false,
    cancelled_by: null,
    last_sequence_index: -1,
    lease_s: request.lease_s ?? null,
    started_queued: queued,
    start_by: start_by_s === undefined ? null : new Date(now.getTime() + start_by_s * 1000),
    handed_on: false,
    attempt: 1,
    max_attempts: request.max_attempts ?? 1,
    failure_reason: null,
    checkpoint_size: 0,
    is_pause_checkpoint: false,
    input_tokens: '0',
    output_tokens: '0',
    cost_usd: '0',
    size: 0,
    created_at: now,
    updated_at: now,
    status_at: now,
  };
  const json = input === undefined ? undefined : new JsonText(stringifyJson(input));
  const snapshot = { run, input: json?.text ?? 'null', tools: request.tools ?? [], events: [], now };
  return withEvent(snapshot, 'run.started', { agent_name, input: json });
}

export function endRun(snapshot: Snapshot, status: TerminalStatus, details: object): Snapshot {
  const cleared = withRun(withCheckpoint(snapshot, null), { start_by: null });
  return withStatus(cleared, status, TERMINAL_EVENT[status], { status, ...details });
}

export function finishRun(
  snapshot: Snapshot,
  { status, output, error }: FinishRequest,
  actor: Actor,
): Snapshot {
  assertRunning(snapshot.run.status);
  if (status !== 'cancelled') return endRun(snapshot, status, { output, error });
  const requested_by = snapshot.run.cancelled_by ?? actor.subject;
  return endRun(withRun(snapshot, { cancelled_by: requested_by }), status, { requested_by, output, error });
}

export function failRun(snapshot: Snapshot, failure_reason: FailureReason): Snapshot {
  return endRun(withRun(snapshot, { failure_reason }), 'error', { failure_reason });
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
  return endRun({ ...snapshot, pause: pause ?? snapshot.pause }, 'cancelled', requested);
}

/** `holder`, if given, must own the run or have created it. */
function assertHeldBy({ run }: Snapshot, holder: string | undefined): void {
  if (holder !== undefined && ![run.owner_id, run.created_by].some((each) => isSameSubject(each, holder))) {
    throw new ForbiddenError(
      "Only the run's owner, its creator or a holder of runs:all can change who reaches it, or its labels.",
    );
  }
}

export function setLabels(snapshot: Snapshot, request: LabelsRequest, holder: string | undefined): Snapshot {
  assertHeldBy(snapshot, holder);
  const entries = Object.entries({ ...snapshot.run.labels, ...request.labels });
  const kept = entries.filter((entry): entry is [string, string] => entry[1] !== null);
  if (kept.length > LIMITS.labels)
    throw new InvalidArgumentError(
      `labels would give the run more than ${LIMITS.labels}. Remove some with null.`,
    );
  return withRun(snapshot, { labels: Object.fromEntries(kept), updated_at: snapshot.now });
}

/** Only the guests of the active pause stay. */
export function setAccess(snapshot: Snapshot, request: AccessRequest, holder: string | undefined): Snapshot {
  assertHeldBy(snapshot, holder);
  const { run, now } = snapshot;
  const current = expireIfDue(snapshot);
  const pause = activePause(current);
  const named = new Set(pause?.approvers?.map(entryKey));
  const changed = withRun(current, {
    owner_id: request.owner_id,
    shared_with: [...new Set(request.shared_with)],
    guests: run.guests.filter((guest) => named.has(guest)),
    updated_at: now,
  });
  if (!pause?.exclude_owner) return changed;
  // Handing the run on must not let its owner decide, nor leave the new owner's answer standing.
  const excluded = [...new Set([...pause.excluded, run.owner_id])];
  const votes = pause.answer.votes?.filter((vote) => !isAmong(voterOf(vote), [request.owner_id]));
  return { ...changed, pause: { ...pause, excluded, answer: { ...pause.answer, votes } } };
}
