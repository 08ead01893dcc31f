import { batch, signal, type Signal } from '@preact/signals';
import { isRunfeedError, type LabelsRequest, type Run, type RunResult } from 'runfeed/client';
import { newer } from '../model/runs.js';
import { latestOnly } from './pacing.js';
import { changeRun } from './run-change.js';
import type { Session } from './session.js';

/** The run on screen, and which of its pauses is open beside it. */
export class RunDetail {
  readonly run = signal<Run>();
  /** It was erased, or is out of this person's reach. It comes back if it is shared with them. */
  readonly isGone = signal(false);
  readonly result = signal<RunResult | null>();
  readonly isCancelling = signal(false);
  readonly problem = signal<string>();
  readonly resultProblem = signal<string>();
  readonly cancelProblem = signal<string>();
  readonly labelsProblem = signal<string>();
  /** Only the pause that the page opened on is shown unasked: a later one would land under the pointer. */
  readonly shownPauseId = signal<string | null>(null);
  private readonly nextAttempt: () => AbortSignal;

  constructor(
    private readonly session: Session,
    private readonly runId: string,
    private readonly lifetime: AbortSignal,
  ) {
    this.nextAttempt = latestOnly(lifetime);
    session.feed.onActivity(lifetime, ({ run }) => {
      if (run.run_id === runId) this.see(run);
    });
    session.feed.onRemoved(lifetime, (removed) => {
      if (removed === runId) this.forget();
    });
    session.feed.onFreshStart(lifetime, () => void this.load());
    void this.load();
  }

  async load(): Promise<void> {
    const signal = this.nextAttempt();
    this.problem.value = undefined;
    try {
      this.see(await this.session.api.client.getRun(this.runId, { signal }));
    } catch (error) {
      if (!signal.aborted) this.report(error, this.problem);
    }
  }

  async loadResult(): Promise<void> {
    this.resultProblem.value = undefined;
    try {
      this.result.value = await this.session.api.client.getResult(this.runId, {}, { signal: this.lifetime });
    } catch (error) {
      if (!this.lifetime.aborted) this.report(error, this.resultProblem);
    }
  }

  async cancel(force: boolean): Promise<void> {
    const { client, lifetime: signal } = this.session.api;
    this.isCancelling.value = true;
    await this.change('cancel', this.cancelProblem, client.cancel(this.runId, { force }, { signal }));
    this.isCancelling.value = false;
  }

  /** Resolves to whether they were saved. */
  setLabels(labels: LabelsRequest['labels']): Promise<boolean> {
    const { client, lifetime: signal } = this.session.api;
    return this.change(
      'change of labels',
      this.labelsProblem,
      client.setLabels(this.runId, { labels }, { signal }),
    );
  }

  /** Any request about the run may be the first to learn that it is gone. */
  noteFailure(error: unknown): void {
    if (isRunfeedError(error, 'run_not_found')) this.forget();
  }

  private async change(
    what: string,
    problem: Signal<string | undefined>,
    request: Promise<Run>,
  ): Promise<boolean> {
    const { session, runId, lifetime } = this;
    const run = await changeRun(session, { runId, what, problem, lifetime }, request);
    await request.catch((error: unknown) => this.noteFailure(error));
    if (run && !this.isGone.value) this.see(run);
    return run !== undefined;
  }

  private report(error: unknown, problem: Signal<string | undefined>): void {
    problem.value = this.session.api.explain(error);
    this.noteFailure(error);
  }

  private see(run: Run): void {
    batch(() => {
      if (!this.run.value) this.shownPauseId.value = run.pause_id;
      this.run.value = newer(this.run.value, run);
      this.isGone.value = false;
    });
  }

  private forget(): void {
    // A read under way may be from before the removal.
    this.nextAttempt();
    const { run, result, problem, resultProblem, cancelProblem, labelsProblem } = this;
    batch(() => {
      for (const known of [run, result, problem, resultProblem, cancelProblem, labelsProblem])
        known.value = undefined;
      this.isGone.value = true;
    });
  }
}
