import { signal, type Signal } from '@preact/signals';
import type { LabelsRequest, Run } from 'runfeed/client';
import { isRefusal } from '../model/fate.js';
import { newer } from '../model/runs.js';
import { latestOnly } from './pacing.js';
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

  /** Goes on when the person leaves the page, and then reports a failure wherever they are. */
  private async change(
    what: string,
    problem: Signal<string | undefined>,
    request: Promise<Run>,
  ): Promise<boolean> {
    problem.value = undefined;
    try {
      this.see(await request);
      return true;
    } catch (error) {
      const text = `Your ${what} ${isRefusal(error) ? 'was refused' : 'is unconfirmed'}. ${this.session.api.explain(error)}`;
      if (this.lifetime.aborted) this.session.alert({ text, runId: this.runId });
      else problem.value = text;
      return false;
    }
  }

  private see(run: Run): void {
    if (!this.run.value) this.shownPauseId.value = run.pause_id;
    this.run.value = newer(this.run.value, run);
  }
}
