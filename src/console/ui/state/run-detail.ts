import { signal } from '@preact/signals';
import type { Run } from 'runfeed/client';
import { newer } from '../model/runs.js';
import { latestOnly } from './pacing.js';
import type { Session } from './session.js';

/** The run on screen, and which of its pauses is open beside it. */
export class RunDetail {
  readonly run = signal<Run>();
  readonly problem = signal<string>();
  readonly cancelProblem = signal<string>();
  /** Only the pause that the page opened on is shown unasked: a later one would land under the pointer. */
  readonly shownPauseId = signal<string | null>(null);
  private readonly nextAttempt: () => AbortSignal;

  constructor(
    private readonly session: Session,
    private readonly runId: string,
    lifetime: AbortSignal,
  ) {
    this.nextAttempt = latestOnly(lifetime);
    session.onActivity(lifetime, ({ run }) => {
      if (run.run_id === runId) this.see(run);
    });
    session.onFreshStart(lifetime, () => void this.load());
    void this.load();
  }

  async load(): Promise<void> {
    const signal = this.nextAttempt();
    this.problem.value = undefined;
    try {
      this.see(await this.session.client.getRun(this.runId, { signal }));
    } catch (error) {
      if (!signal.aborted) this.problem.value = this.session.explain(error);
    }
  }

  async cancel(force: boolean): Promise<void> {
    this.cancelProblem.value = undefined;
    try {
      this.see(await this.session.client.cancel(this.runId, { force }));
    } catch (error) {
      this.cancelProblem.value = this.session.explain(error);
    }
  }

  private see(run: Run): void {
    if (!this.run.value) this.shownPauseId.value = run.pause_id;
    this.run.value = newer(this.run.value, run);
  }
}
