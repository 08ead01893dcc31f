import { signal, type Signal } from '@preact/signals';
import type { LabelsRequest, Run } from 'runfeed/client';
import { newer } from '../model/runs.js';
import { latestOnly } from './pacing.js';
import { changeRun } from './run-change.js';
import type { Session } from './session.js';

/** The run on screen, and which of its pauses is open beside it. */
export class RunDetail {
  readonly run = signal<Run>();
  readonly problem = signal<string>();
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
    session.feed.onFreshStart(lifetime, () => void this.load());
    void this.load();
  }

  async load(): Promise<void> {
    const signal = this.nextAttempt();
    this.problem.value = undefined;
    try {
      this.see(await this.session.api.client.getRun(this.runId, { signal }));
    } catch (error) {
      if (!signal.aborted) this.problem.value = this.session.api.explain(error);
    }
  }

  async cancel(force: boolean): Promise<void> {
    const { client, lifetime: signal } = this.session.api;
    await this.change('cancel', this.cancelProblem, client.cancel(this.runId, { force }, { signal }));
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

  private async change(
    what: string,
    problem: Signal<string | undefined>,
    request: Promise<Run>,
  ): Promise<boolean> {
    const { session, runId, lifetime } = this;
    const run = await changeRun(session, { runId, what, problem, lifetime }, request);
    if (run) this.see(run);
    return run !== undefined;
  }

  private see(run: Run): void {
    if (!this.run.value) this.shownPauseId.value = run.pause_id;
    this.run.value = newer(this.run.value, run);
  }
}
