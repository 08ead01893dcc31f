/** A run as a value. A change of status is a function from one snapshot to the next, and touches no database. */
import { isoTime } from '../../domain/iso-time.js';
import { stringifyJson, type Json } from '../../domain/json.js';
import { toLogged, type LoggedEvent } from '../../events/rules/stored-events.js';
import type { StoredPause } from '../../pauses/rules/stored-pause.js';
import type { RunStatus } from '../../wire.js';
import type { StoredRun } from '../run.entity.js';

export interface Snapshot {
  readonly run: Readonly<StoredRun>;
  /** The pause that is active, that waits to be claimed, or that has been opened since the run was read. */
  readonly pause?: Readonly<StoredPause>;
  /** The run's checkpoint as JSON text, if it is new, or small and waits to be claimed. */
  readonly checkpoint?: string;
  /** The same for its input. */
  readonly input?: string;
  /** The tools that have been declared since the run was read, newest first. */
  readonly tools?: readonly string[];
  /** What has happened since the run was read. */
  readonly events: readonly LoggedEvent[];
  /** The database's clock, as the run was read. */
  readonly now: Date;
}

export type Transition = (snapshot: Snapshot) => Snapshot;

export function withRun(snapshot: Snapshot, changes: Partial<StoredRun>): Snapshot {
  return { ...snapshot, run: { ...snapshot.run, ...changes } };
}

export function withEvent(snapshot: Snapshot, eventType: `run.${string}`, data: object): Snapshot {
  const { run, events, now } = snapshot;
  const index = run.last_sequence_index + 1;
  const event = { event_type: eventType, correlation_id: null, json: stringifyJson(data) };
  return {
    ...withRun(snapshot, { last_sequence_index: index, updated_at: now }),
    events: [...events, toLogged(event, index, isoTime(now))],
  };
}

/** A status never changes without its event, and a claim lasts only until the status changes. */
export function withStatus(
  snapshot: Snapshot,
  status: RunStatus,
  eventType: `run.${string}`,
  data: object,
): Snapshot {
  return withEvent(withRun(snapshot, { status, status_at: snapshot.now, claim_id: null }), eventType, data);
}

/** Replaces the run's checkpoint, unless none is given. Null deletes it. */
export function withCheckpoint(snapshot: Snapshot, given: Json | undefined): Snapshot {
  if (given === undefined) return snapshot;
  const checkpoint = given === null ? undefined : stringifyJson(given);
  const changed = withRun(snapshot, { checkpoint_size: checkpoint?.length ?? 0, is_pause_checkpoint: false });
  return { ...changed, checkpoint };
}

/** The pause that still waits for its answer. */
export function activePause({ pause }: Snapshot): Readonly<StoredPause> | undefined {
  return pause?.outcome === null ? pause : undefined;
}
