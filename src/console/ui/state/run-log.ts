import { computed, signal } from '@preact/signals';
import type { Run } from 'runfeed/client';
import { Timeline } from '../model/timeline.js';
import { consume, runWhile, throttled } from './pacing.js';
import { isVisible } from './page.js';
import type { Session } from './session.js';

/** A run's timeline, followed while its tab can be seen. */
export class RunLog {
  readonly timeline = new Timeline();
  /** How many events the timeline holds. It changes in place, so reading this is how a component follows it. */
  readonly length = signal(0);
  readonly problem = signal<string>();
  /** The entries whose data is unfolded, by their first event. A row forgets when it scrolls away. */
  readonly unfolded = signal<ReadonlySet<number>>(new Set());
  /** The long messages that are shown whole, by their first event. */
  readonly whole = signal<ReadonlySet<number>>(new Set());
  /** How many events the run had when it was opened. */
  readonly backlog: number;
  private readonly runId: string;
  private readonly ended = signal(false);
  private readonly publishSoon = throttled(50, () => (this.length.value = this.timeline.lastIndex + 1));

  constructor(
    private readonly session: Session,
    run: Run,
    readonly withPayloads: boolean,
    private readonly onFailure: (error: unknown) => void,
    lifetime: AbortSignal,
  ) {
    this.runId = run.run_id;
    this.backlog = run.last_sequence_index + 1;
    const wanted = computed(() => isVisible.value && !this.ended.value && !this.problem.value);
    runWhile(wanted, lifetime, (stop) => this.follow(stop));
  }

  toggle(index: number): void {
    const unfolded = new Set(this.unfolded.value);
    if (!unfolded.delete(index)) unfolded.add(index);
    this.unfolded.value = unfolded;
  }

  showWhole(index: number): void {
    this.whole.value = new Set([...this.whole.value, index]);
  }

  retry(): void {
    this.problem.value = undefined;
  }

  private async follow(stop: AbortSignal): Promise<void> {
    const { api, heartbeatMs, runConnection } = this.session;
    const { timeline } = this;
    stop.addEventListener('abort', () => (runConnection.value = undefined));
    try {
      const feed = api.client.follow(this.runId, {
        after_sequence_index: timeline.lastIndex < 0 ? undefined : timeline.lastIndex,
        include_payloads: this.withPayloads,
        signal: stop,
        heartbeatMs,
        onState: (state) => {
          if (!stop.aborted) runConnection.value = state;
        },
      });
      await consume(feed, (event) => {
        timeline.add(event);
        this.publishSoon();
      });
      if (!stop.aborted) this.ended.value = true;
    } catch (error) {
      this.problem.value = this.session.api.explain(error);
      this.onFailure(error);
    }
  }
}
