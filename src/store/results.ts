/** What store calls give, besides the types of the HTTP API. */
import type { Observable } from 'rxjs';
import type { Hint } from '../database/change-hints.js';
import type { LoggedEvent } from '../events/rules/stored-events.js';
import type { StoredPause } from '../pauses/rules/stored-pause.js';
import type { StoredRun } from '../runs/run.entity.js';
import type { Activity, PendingPause, Removal, Run, RunStatus } from '../wire.js';

export interface CreatedRun {
  run: Run;
  /** False where `request_id` found the run of an earlier, identical request. */
  created: boolean;
  /** For the caller that is to execute the run. A queued run has none, and a repeat gets it only with the first request's idempotency key. */
  claim_id?: string;
}

/** A run with all that its views depend on, from one snapshot. */
export interface RunState {
  run: Run;
  tools: ReadonlySet<string>;
  activePause: StoredPause | undefined;
}

export type RunHead = Pick<Run, 'status' | 'last_sequence_index'>;

export interface EventRange {
  /** Exclusive; -1 for the start. */
  after: number;
  limit: number;
  /** The page stops at the first chunk that takes it past this. */
  maxBytes: number;
}

/** Events, and where their run stood in the same snapshot. */
export interface LogPage {
  events: LoggedEvent[];
  status: RunStatus;
  lastIndex: number;
}

/** Events that this process has just committed to one run. */
export interface Commit {
  runId: string;
  events: LoggedEvent[];
  /** The run's status afterwards, where the events are lifecycle events. */
  status?: RunStatus;
  activePause?: StoredPause;
  /** The run, if these events have queued it. */
  queued?: Readonly<StoredRun>;
  /** Whether it may have added to the run's tools. */
  declaresTools?: boolean;
}

/** Word of what may be new. Only a read says what is. */
export interface Changes {
  readonly commits$: Observable<Commit>;
  /** Runs that this process erased, or whose readers it changed. */
  readonly accessChanges$: Observable<string>;
  /** Runs that another instance says it changed. */
  readonly hints$: Observable<Hint>;
  /** Anything may have changed on another instance. */
  readonly polls$: Observable<unknown>;
  /** Some run may have changed status, access or labels, or been erased, here or elsewhere. */
  readonly lifecycle$: Observable<unknown>;
}

export interface ActivityHead {
  /** Of the last entry. */
  position: number;
  /** A secret of this database, with which to hide positions from tenants. */
  cursorKey: string;
}

/** A tenant's entries in a range of positions: how many, and where the last stands. */
export interface TenantActivity {
  tenant: string | null;
  position: number;
  events: number;
}

/** `type` is that of the same item in a feed. */
export type ActivityItem = { position: number } & (
  | { type: 'event' | 'changed'; activity: Readonly<Activity> }
  | { type: 'removed'; activity: Readonly<Removal> }
);

export interface ActivityPage {
  /** Readers who may see the same get the same objects. */
  items: ActivityItem[];
  /** Where to read on from. */
  position: number;
  /** How many entries were for other readers. */
  passedOver: number;
}

export interface ActivityScan {
  /** Of the entries that were asked for, in order. */
  positions: number[];
  /** Where to scan on from. */
  position: number;
}

/** A lifecycle event as it may be told outside: its run, and any pause that it left open, without arguments or words. */
export interface Notice {
  event_type: string;
  sequence_index: number;
  created_at: string;
  run: Run;
  pause: PendingPause | null;
}

export interface NoticePage {
  /** By position. */
  notices: Map<number, Notice>;
  /** Positions past this one did not fit in the page. */
  position: number;
}
