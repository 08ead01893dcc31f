import { Injectable } from '@nestjs/common';
import { filter, merge, Subject, type Observable } from 'rxjs';
import { ChangeHints, type Hint } from '../database/change-hints.js';
import type { LoggedEvent } from '../domain/events.js';
import type { StoredPause } from '../domain/pauses.js';
import type { RunStatus } from '../domain/wire.js';

/** Events that this process has just committed to one run. */
export interface Commit {
  runId: string;
  events: LoggedEvent[];
  /** The run's status afterwards, where the events are lifecycle events. */
  status?: RunStatus;
  activePause?: StoredPause;
}

/** How the store tells the rest of the process what changed, without knowing who listens. */
@Injectable()
export class ChangeBus {
  readonly commits$ = new Subject<Commit>();
  /** Runs that this process erased, or whose readers it changed. */
  readonly accessChanges$ = new Subject<string>();
  /** Runs that another instance says it changed. */
  readonly hints$: Observable<Hint>;
  /** Anything may have changed on another instance. */
  readonly polls$: Observable<unknown>;
  /** Some run may have changed status, here or elsewhere. */
  readonly lifecycle$: Observable<unknown>;

  constructor(private readonly hints: ChangeHints) {
    this.hints$ = hints.hints$;
    this.polls$ = hints.polls$;
    this.lifecycle$ = merge(
      this.commits$.pipe(filter((commit) => commit.status !== undefined)),
      this.hints$.pipe(filter((hint) => hint.lifecycle)),
      this.polls$,
    );
  }

  /** A lifecycle write, which may have logged nothing. */
  changed(commit: Commit, accessChanged: boolean): void {
    if (accessChanged) this.accessChanges$.next(commit.runId);
    if (commit.events.length > 0) this.committed(commit);
  }

  committed(commit: Commit): void {
    this.hints.send(commit.runId, commit.status !== undefined);
    this.commits$.next(commit);
  }
}
