import { Injectable } from '@nestjs/common';
import type { Subscription } from 'rxjs';
import { coalesce } from '../concurrency/coalesce.js';
import { FailureStreak } from '../concurrency/failure-streak.js';
import { stringifyJson } from '../domain/json.js';
import { UNSCOPED, type TenantScope } from '../domain/tenant-scope.js';
import type { ActivityOptions } from '../store/call-options.js';
import type { ActivityHead, ActivityItem } from '../store/results.js';
import { RunStore } from '../store/run-store.js';
import { FailureLog } from '../telemetry/failure-log.js';
import { Metrics } from '../telemetry/metrics.js';
import { cursorEncoder } from './activity-cursor.js';
import { Batch, type Entry } from './batch.js';
import type { FeedSource } from './follower.js';
import { LostCommitsError, Watch } from './watch.js';

/** After this many entries that were not for it, a follower's cursor moves on, so that no reconnect reads them again. */
const MAX_REREAD = 500;

/** The activity of each tenant scope that has followers here. */
@Injectable()
export class ActivityWatches {
  private readonly watches = new Map<TenantScope, Watch>();
  /** Followers who are given the same activity share its encoding. */
  private readonly encoded = new WeakMap<ActivityItem, Entry>();
  private readonly failures = new FailureLog('Reading the activity of all runs');
  private readonly failing = new FailureStreak();
  /** Every watch knows of its entries up to here. */
  private announced = 0;
  private listening: Subscription | undefined;

  constructor(
    private readonly store: RunStore,
    private readonly metrics: Metrics,
  ) {}

  /** The source of a new follower, who joins the watch in the same tick. */
  sourceFor(
    scope: TenantScope,
    head: ActivityHead,
    start: number,
    options: Required<ActivityOptions>,
  ): FeedSource {
    const watch = this.watch(scope, head.position);
    const cursorAt = cursorEncoder(head.cursorKey);
    const encode = (item: ActivityItem) =>
      this.encoded.getOrInsertComputed(item, ({ position, type, activity }) => ({
        id: cursorAt(position),
        json: stringifyJson(activity),
        name: type === 'event' ? undefined : type,
      }));
    let passedOver = 0;
    const readPage = async (after: number) => {
      const page = await this.store.readActivity(scope, { after, upTo: watch.head }, options);
      passedOver = page.items.length > 0 ? 0 : passedOver + page.passedOver;
      const cursor = passedOver >= MAX_REREAD ? cursorAt(page.position) : undefined;
      return new Batch(page.items.map(encode), page.position, cursor);
    };
    const read = (position: number) => (position >= watch.head ? undefined : readPage(position));
    return {
      watch,
      read,
      audience: options.audience,
      position: start,
      cursor: cursorAt(start),
      announces: true,
    };
  }

  private watch(tenant: TenantScope, head: number): Watch {
    if (this.watches.size === 0) this.announced = Math.max(this.announced, head);
    const watch =
      this.watches.get(tenant) ??
      new Watch(Math.max(head, this.announced), this.metrics, () => this.drop(tenant));
    this.watches.set(tenant, watch);
    this.listening ??= this.store.changes(UNSCOPED).lifecycle$.subscribe(() => void this.refresh());
    // Something may have committed since the head was read.
    void this.refresh();
    return watch;
  }

  private drop(tenant: TenantScope): void {
    this.watches.delete(tenant);
    if (this.watches.size > 0) return;
    this.listening?.unsubscribe();
    this.listening = undefined;
    this.announced = 0;
    this.failing.reset();
  }

  private readonly refresh = coalesce(async () => {
    try {
      await this.announceNews();
      this.failing.reset();
    } catch (error) {
      this.failures.report(error);
      // Until then the followers hold, and each poll tries again.
      if (error instanceof LostCommitsError || this.failing.failed())
        for (const watch of this.watches.values()) watch.endAll('error');
    }
  });

  private async announceNews(): Promise<void> {
    const seen = this.announced;
    const { position } = await this.store.getActivityHead(UNSCOPED);
    if (position < seen) throw new LostCommitsError();
    if (position <= this.announced || this.watches.size === 0) return;
    const changed = await this.store.countActivity(UNSCOPED, { after: this.announced, upTo: position });
    this.announced = Math.max(this.announced, position);
    for (const { tenant, position: last, events } of changed) this.announce(tenant, last, events);
    const allEvents = changed.reduce((sum, { events }) => sum + events, 0);
    this.announce(UNSCOPED, position, allEvents);
  }

  private announce(tenant: TenantScope, position: number, events: number): void {
    const watch = this.watches.get(tenant);
    if (watch && position > watch.head) watch.advance(position, events, 0);
  }
}
