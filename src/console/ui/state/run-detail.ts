import { signal } from '@preact/signals';
import type { Run } from 'runfeed/client';
import { isRefusal } from '../model/fate.js';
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

  /** Goes on when the person leaves the page, and then reports a failure wherever they are. */
  async cancel(force: boolean): Promise<void> {
    const { api } = this.session;
    this.cancelProblem.value = undefined;
    try {
      this.see(await api.client.cancel(this.runId, { force }, { signal: api.lifetime }));
    } catch (error) {
      const text = `Your cancel ${isRefusal(error) ? 'was refused' : 'is unconfirmed'}. ${api.explain(error)}`;
      if (this.lifetime.aborted) this.session.alert({ text, runId: this.runId });
      else this.cancelProblem.value = text;
    }
  }

  private see(run: Run): void {
    if (!this.run.value) this.shownPauseId.value = run.pause_id;
    this.run.value = newer(this.run.value, run);
  }
}
