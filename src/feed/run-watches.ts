import { Injectable } from '@nestjs/common';
import { Subscription } from 'rxjs';
import { coalesce } from '../concurrency/coalesce.js';
import { FailureStreak } from '../concurrency/failure-streak.js';
import { FairLimiter } from '../concurrency/fair-limiter.js';
import { TurnBudget } from '../concurrency/turn-budget.js';
import { Settings } from '../config/settings.js';
import { isTerminal } from '../domain/status.js';
import { ChangeBus } from '../store/change-bus.js';
import { EventQueries } from '../store/reads/event-queries.js';
import { PauseQueries } from '../store/reads/pause-queries.js';
import { RunQueries } from '../store/reads/run-queries.js';
import type { RunRow } from '../store/rows/run-row.js';
import { FailureLog } from '../telemetry/failure-log.js';
import { Metrics } from '../telemetry/metrics.js';
import { Allowlist } from '../views/allowlist.js';
import { PAGE, RunWatch, type RunSource } from './run-watch.js';
import { LostCommitsError } from './watch.js';

/** The runs that have followers here. Each has one watch, fed by local commits, by hints, and by one poll for them all. */
@Injectable()
export class RunWatches {
  private readonly watches = new Map<string, RunWatch>();
  /** Replays have a share of the pool apart from live news, and tenants take turns in each. */
  private readonly replays: FairLimiter;
  private readonly news: FairLimiter;
  private readonly sending = new TurnBudget(PAGE.bytes);
  private readonly failures = new FailureLog('Reading the news of followed runs');
  private readonly failingPolls = new FailureStreak();
  private listening: Subscription | undefined;

  constructor(
    private readonly bus: ChangeBus,
    private readonly runs: RunQueries,
    private readonly events: EventQueries,
    private readonly pauses: PauseQueries,
    private readonly allowlist: Allowlist,
    private readonly metrics: Metrics,
    { poolSize }: Settings,
  ) {
    this.replays = new FairLimiter(Math.ceil(poolSize / 5));
    this.news = new FairLimiter(Math.ceil(poolSize / 2));
  }

  /** The watch of a run that was just read. The caller adds a follower to it in the same turn. */
  watch(run: RunRow): RunWatch {
    let watch = this.watches.get(run.id);
    watch?.expect(run.last_sequence_index);
    if (watch) return watch;

    const at = { head: run.last_sequence_index, finished: isTerminal(run.status) };
    watch = new RunWatch(at, this.sourceOf(run), this.allowlist, this.metrics, () => this.drop(run.id));
    this.watches.set(run.id, watch);
    this.metrics.watchedRuns.set(this.watches.size);
    this.listening ??= this.listen();
    return watch;
  }

  private drop(runId: string): void {
    this.watches.delete(runId);
    this.metrics.watchedRuns.set(this.watches.size);
    if (this.watches.size > 0) return;
    this.listening?.unsubscribe();
    this.listening = undefined;
    this.failingPolls.reset();
  }

  /** The reads have no tenant filter, because each follower's scope was checked against the run at admission. */
  private sourceOf({ id, tenant }: RunRow): RunSource {
    const read = (after: number, limit: number) =>
      this.events.read(null, id, { after, limit, maxBytes: PAGE.bytes });
    return {
      state: () => this.news.run(tenant, () => this.pauses.state(null, id)),
      news: (after) => this.news.run(tenant, () => read(after, PAGE.events)),
      history: (after, limit) => this.replays.run(tenant, () => read(after, limit)),
      turnToSend: (bytes) => this.sending.spend(tenant, bytes),
      failed: (error) => this.failures.report(error),
    };
  }

  private listen(): Subscription {
    const { commits$, hints$, accessChanges$, polls$ } = this.bus;
    const all = new Subscription();
    all.add(
      commits$.subscribe(({ runId, events, activePause }) =>
        this.watches.get(runId)?.publish(events, activePause),
      ),
    );
    all.add(
      hints$.subscribe(({ runIds }) => runIds.forEach((runId) => void this.watches.get(runId)?.catchUp())),
    );
    all.add(accessChanges$.subscribe((runId) => void this.watches.get(runId)?.catchUp()));
    all.add(polls$.subscribe(() => void this.poll()));
    return all;
  }

  private readonly poll = coalesce(async () => {
    const watched = [...this.watches].map(([runId, watch]) => ({ runId, watch, seen: watch.head }));
    try {
      const heads = await this.runs.heads(watched.map(({ runId }) => runId));
      this.failingPolls.reset();
      for (const { runId, watch, seen } of watched) {
        const run = heads.get(runId);
        if (!run) {
          watch.endAll('access_ended');
        } else if (run.last_sequence_index < seen) {
          // The watch would pass over the events that take those indexes next.
          this.failures.report(new LostCommitsError());
          watch.endAll('error');
        } else {
          watch.expect(run.last_sequence_index);
        }
      }
    } catch (error) {
      this.failures.report(error);
      if (!this.failingPolls.failed()) return;
      for (const { watch } of watched) if (!watch.finished) watch.endAll('error');
    }
  });
}
