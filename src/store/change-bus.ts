import { Injectable } from '@nestjs/common';
import { filter, merge, Subject, type Observable } from 'rxjs';
import { ChangeHints, type Hint } from '../database/change-hints.js';
import type { Changes, Commit } from './results.js';

/** How the store tells the rest of the process what changed, without knowing who listens. */
@Injectable()
export class ChangeBus implements Changes {
  readonly commits$ = new Subject<Commit>();
  readonly accessChanges$ = new Subject<string>();
  readonly hints$: Observable<Hint>;
  readonly polls$: Observable<unknown>;
  readonly lifecycle$: Observable<unknown>;
  readonly lifecycleElsewhere$: Observable<unknown>;
  private readonly withoutEvent$ = new Subject<void>();

  constructor(private readonly hints: ChangeHints) {
    this.hints$ = hints.hints$;
    this.polls$ = hints.polls$;
    this.lifecycleElsewhere$ = merge(this.hints$.pipe(filter((hint) => hint.lifecycle)), this.polls$);
    this.lifecycle$ = merge(
      this.commits$.pipe(filter((commit) => commit.status !== undefined)),
      this.withoutEvent$,
      this.lifecycleElsewhere$,
    );
  }

  /** A lifecycle write, which may have logged nothing. */
  changed(commit: Commit, accessChanged: boolean): void {
    if (commit.events.length > 0) {
      if (accessChanged) this.accessChanges$.next(commit.runId);
      this.committed(commit);
    } else if (accessChanged) this.changedWithoutEvent([commit.runId]);
  }

  /** Runs that were erased, or whose access or labels changed. */
  changedWithoutEvent(runIds: string[]): void {
    for (const runId of runIds) {
      this.accessChanges$.next(runId);
      this.hints.send(runId, true);
    }
    if (runIds.length > 0) this.withoutEvent$.next();
  }

  committed(commit: Commit): void {
    this.hints.send(commit.runId, commit.status !== undefined);
    this.commits$.next(commit);
  }
}
