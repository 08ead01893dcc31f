import { batch, computed, signal } from '@preact/signals';
import type { InboxItem } from 'runfeed/client';
import type { PauseRef } from '../model/route.js';
import type { ActivityFeed } from './activity-feed.js';
import type { Api } from './api.js';
import { latestOnly, throttled } from './pacing.js';

const PAGE_ITEMS = 500;

/** Every active pause that the person reaches: listed once the feed is open, then kept up to date by it. */
export class PendingPauses {
  readonly items = signal<InboxItem[]>([]);
  readonly loaded = signal(false);
  readonly problem = signal<string>();
  readonly answerable = computed(() => this.items.value.filter((item) => item.can_answer).length);
  private readonly byRun = new Map<string, InboxItem>();
  /** Runs that changed during the listing under way. The feed has the last word on those. */
  private changed: Set<string> | undefined;
  private readonly nextAttempt: () => AbortSignal;
  private readonly publishSoon = throttled(50, () => this.publish());

  constructor(
    private readonly api: Api,
    feed: ActivityFeed,
  ) {
    const { lifetime } = api;
    this.nextAttempt = latestOnly(lifetime);
    feed.onActivity(lifetime, ({ run, pause, can_answer }) =>
      this.update(run.run_id, pause ? { run, pause, can_answer } : undefined),
    );
    feed.onRemoved(lifetime, (runId) => this.update(runId, undefined));
    feed.onFreshStart(lifetime, () => void this.list());
  }

  /** As `find`, and an effect that calls it runs again when the inbox changes. */
  watch(pause: PauseRef): InboxItem | undefined {
    return this.items.value.length > 0 ? this.find(pause) : undefined;
  }

  find({ run_id, pause_id }: PauseRef): InboxItem | undefined {
    const item = this.byRun.get(run_id);
    return item?.pause.pause_id === pause_id ? item : undefined;
  }

  /** For a pause that is known to be over before the feed says so. */
  drop(pause: PauseRef): void {
    if (!this.find(pause)) return;
    this.byRun.delete(pause.run_id);
    this.changed?.add(pause.run_id);
    this.publish();
  }

  async list(): Promise<void> {
    const signal = this.nextAttempt();
    const changed = (this.changed = new Set<string>());
    const unlisted = new Set(this.byRun.keys());
    this.problem.value = undefined;
    try {
      let cursor: string | undefined;
      do {
        const page = await this.api.client.listPending({ cursor, limit: PAGE_ITEMS }, { signal });
        for (const item of page.items) {
          unlisted.delete(item.run.run_id);
          if (!changed.has(item.run.run_id)) this.byRun.set(item.run.run_id, item);
        }
        this.publishSoon();
        cursor = page.next_cursor ?? undefined;
      } while (cursor);
      for (const runId of unlisted) if (!changed.has(runId)) this.byRun.delete(runId);
      batch(() => {
        this.publish();
        this.loaded.value = true;
      });
    } catch (error) {
      if (!signal.aborted) this.problem.value = this.api.explain(error);
    } finally {
      if (this.changed === changed) this.changed = undefined;
    }
  }

  private update(runId: string, item: InboxItem | undefined): void {
    this.changed?.add(runId);
    const wasListed = this.byRun.delete(runId);
    if (item) this.byRun.set(runId, item);
    if (item ?? wasListed) this.publishSoon();
  }

  private publish(): void {
    this.items.value = [...this.byRun.values()];
  }
}
