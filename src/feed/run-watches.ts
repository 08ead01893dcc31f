import { Injectable } from '@nestjs/common';
import type { Subscription } from 'rxjs';
import { Batcher } from '../concurrency/batcher.js';
import { coalesce } from '../concurrency/coalesce.js';
import { FailureStreak } from '../concurrency/failure-streak.js';
import { FairLimiter } from '../concurrency/fair-limiter.js';
import { TickBudget } from '../concurrency/tick-budget.js';
import { Settings } from '../config/settings.js';
import { UNSCOPED } from '../domain/tenant-scope.js';
import { Allowlist } from '../events/rules/allowlist.js';
import { RunStore } from '../store/run-store.js';
import { FailureLog } from '../telemetry/failure-log.js';
import { Metrics } from '../telemetry/metrics.js';
import type { Run } from '../wire.js';
import { PAGE } from './recent-events.js';
import { RunWatch, type RunSource } from './run-watch.js';
import { LostCommitsError } from './watch.js';

/** The runs that have followers here. Each has one watch, fed by local commits, by hints, and by one poll for them all. */
@Injectable()
export class RunWatches {
  private readonly watches = new Map<string, RunWatch>();
  /** Replays have a share of the pool apart from live news, and tenants take turns in each. */
  private readonly replays: FairLimiter;
  private readonly news: FairLimiter;
  private readonly fewNews = new Batcher(
    (cursors: { runId: string; after: number }[]) => this.store.readNews(UNSCOPED, cursors),
    { concurrent: 2, weight: 1_000 },
  );
  private readonly sending = new TickBudget(PAGE.bytes);
  private readonly failures = new FailureLog('Reading the news of followed runs');
  private readonly failingPolls = new FailureStreak();
  private listening: Subscription | undefined;

  constructor(
    private readonly store: RunStore,
    private readonly allowlist: Allowlist,
    private readonly metrics: Metrics,
    { poolSize }: Settings,
  ) {
    this.replays = new FairLimiter(Math.ceil(poolSize / 5));
    this.news = new FairLimiter(Math.ceil(poolSize / 2));
  }

  /** The watch of a run that was just read. The caller adds a follower to it in the same tick. */
  watch(run: Run): RunWatch {
    let watch = this.watches.get(run.run_id);
    watch?.expect(run.last_sequence_index);
    if (watch) return watch;

    watch = new RunWatch(run, this.sourceOf(run), this.allowlist, this.metrics, () => this.drop(run.run_id));
    this.watches.set(run.run_id, watch);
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

  private sourceOf({ run_id: id, tenant_id: tenant }: Run): RunSource {
    const read = (after: number, limit: number) =>
      this.store.readLog(tenant, id, { after, limit, maxBytes: PAGE.bytes });
    return {
      state: () => this.news.run(tenant, () => this.store.getRunState(tenant, id)),
      fewNews: (after) => this.fewNews.add(tenant, { runId: id, after }),
      news: (after) => this.news.run(tenant, () => read(after, PAGE.events)),
      history: (after, limit) => this.replays.run(tenant, () => read(after, limit)),
      roomToSend: (bytes) => this.sending.spend(tenant, bytes),
      failed: (error) => this.failures.report(error),
    };
  }

  private listen(): Subscription {
    const { commits$, hints$, accessChanges$, polls$ } = this.store.changes(UNSCOPED);
    const catchUp = (runId: string) => void this.watches.get(runId)?.catchUp();
    // A run's tools are read with its news.
    const all = commits$.subscribe(({ runId, events, activePause, declaresTools }) =>
      declaresTools ? catchUp(runId) : this.watches.get(runId)?.publish(events, activePause),
    );
    all.add(hints$.subscribe(({ runIds }) => runIds.forEach(catchUp)));
    // The run may have been erased.
    all.add(accessChanges$.subscribe((runId) => this.watches.has(runId) && void this.poll()));
    all.add(polls$.subscribe(() => void this.poll()));
    return all;
  }

  private readonly poll = coalesce(async () => {
    const watched = [...this.watches].map(([runId, watch]) => ({ runId, watch, seen: watch.head }));
    try {
      const heads = await this.store.getHeads(
        UNSCOPED,
        watched.map(({ runId }) => runId),
      );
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
