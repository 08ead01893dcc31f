import { Injectable } from '@nestjs/common';
import type { Subscription } from 'rxjs';
import { coalesce } from '../concurrency/coalesce.js';
import { FailureStreak } from '../concurrency/failure-streak.js';
import { FairLimiter } from '../concurrency/fair-limiter.js';
import { Settings } from '../config/settings.js';
import { stringifyJson } from '../domain/json.js';
import { reaches, type Reach } from '../domain/reach.js';
import type { TenantFilter } from '../domain/tenant-scope.js';
import type { Activity } from '../domain/wire.js';
import { ChangeBus } from '../store/change-bus.js';
import { ActivityLog, type ActivityEntry, type ActivityHead } from '../store/reads/activity-log.js';
import { toRun, toRunAccess } from '../store/rows/run-row.js';
import { Answers, type Viewer } from '../store/writes/answers.js';
import { FailureLog } from '../telemetry/failure-log.js';
import { Metrics } from '../telemetry/metrics.js';
import type { Audience } from '../views/audience.js';
import { pendingPause } from '../views/pause-views.js';
import { cursorEncoder } from './activity-cursor.js';
import { Batch, type Entry } from './batch.js';
import type { Course } from './follower.js';
import { LostCommitsError, Watch } from './watch.js';

/** After this many entries that were not for it, a follower's cursor moves on, so that no reconnect reads them again. */
const MAX_REREAD = 500;
const NO_PAUSE = { level: 'guest', canAnswer: false } as const;

export interface ActivityReader {
  readonly principal: Viewer;
  /** Without it, every run of the tenant scope. */
  readonly reach?: Reach;
}

interface SharedEntry extends ActivityEntry {
  /** Its encodings so far, by level and by whether the reader can answer. */
  encoded: Map<string, Entry>;
}

interface SharedPage {
  entries: SharedEntry[];
  position: number;
}

/**
 * The lifecycle events of each tenant scope that has followers here. Nothing is kept: runs and pauses must be as they
 * stand at delivery, so followers at the same place share a fresh read instead.
 */
@Injectable()
export class ActivityWatches {
  private readonly watches = new Map<TenantFilter, Watch>();
  private readonly pages = new Map<string, Promise<SharedPage>>();
  private readonly reads: FairLimiter;
  private readonly failures = new FailureLog('Reading the activity of all runs');
  private readonly failing = new FailureStreak();
  /** Every watch knows of its entries up to here. */
  private announced = 0;
  private listening: Subscription | undefined;

  constructor(
    private readonly bus: ChangeBus,
    private readonly log: ActivityLog,
    private readonly answers: Answers,
    private readonly metrics: Metrics,
    { poolSize }: Settings,
  ) {
    this.reads = new FairLimiter(Math.ceil(poolSize / 3));
  }

  /** The course of a new follower, who joins the watch in the same turn. */
  course(
    tenant: TenantFilter,
    head: ActivityHead,
    start: number,
    reader: ActivityReader,
    audience: Audience,
  ): Course {
    const watch = this.watch(tenant, head.position);
    const cursorAt = cursorEncoder(head.cursor_key);
    let passedOver = 0;
    const readPage = async (position: number) => {
      const page = await this.page(tenant, position, watch.head);
      const entries = await this.entriesFor(reader, audience, page, cursorAt);
      passedOver = entries.length > 0 ? 0 : passedOver + page.entries.length;
      return new Batch(
        entries,
        page.position,
        passedOver >= MAX_REREAD ? cursorAt(page.position) : undefined,
      );
    };
    const read = (position: number) => (position >= watch.head ? undefined : readPage(position));
    return { watch, read, audience, position: start, cursor: cursorAt(start), announces: true };
  }

  private watch(tenant: TenantFilter, head: number): Watch {
    if (this.watches.size === 0) this.announced = Math.max(this.announced, head);
    const watch =
      this.watches.get(tenant) ??
      new Watch(Math.max(head, this.announced), this.metrics, () => this.drop(tenant));
    this.watches.set(tenant, watch);
    this.listening ??= this.bus.lifecycle$.subscribe(() => void this.refresh());
    // Something may have committed since the head was read.
    void this.refresh();
    return watch;
  }

  private drop(tenant: TenantFilter): void {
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
    const { position } = await this.log.head();
    if (position < seen) throw new LostCommitsError();
    if (position <= this.announced || this.watches.size === 0) return;
    const changed = await this.log.tenantsBetween(this.announced, position);
    this.announced = Math.max(this.announced, position);
    for (const { tenant, position: last, events } of changed)
      this.announce(tenant as TenantFilter, last, events);
    const allEvents = changed.reduce((sum, { events }) => sum + events, 0);
    this.announce(null, position, allEvents);
  }

  private announce(tenant: TenantFilter, position: number, events: number): void {
    const watch = this.watches.get(tenant);
    if (watch && position > watch.head) watch.advance(position, events, 0);
  }

  private page(tenant: TenantFilter, after: number, upTo: number): Promise<SharedPage> {
    const key = JSON.stringify([tenant, after]);
    const reading = this.pages.get(key);
    if (reading) return reading;
    const page = this.reads
      .run(tenant, () => this.log.read(tenant, after, upTo))
      .then(({ entries, position }) => ({
        entries: entries.map((entry) => ({ ...entry, encoded: new Map<string, Entry>() })),
        position,
      }))
      .finally(() => this.pages.delete(key));
    this.pages.set(key, page);
    return page;
  }

  private async entriesFor(
    { principal, reach = {} }: ActivityReader,
    audience: Audience,
    page: SharedPage,
    cursorAt: (position: number) => string,
  ): Promise<Entry[]> {
    const entries: Entry[] = [];
    for (const { position, event_type, sequence_index, run, activePause, encoded } of page.entries) {
      if (!(await reaches(reach, toRunAccess(run)))) continue;
      const { level, canAnswer } = activePause
        ? await this.answers.rightsTo({ viewer: principal, reach, audience }, run, activePause)
        : NO_PAUSE;
      const variant = `${level} ${canAnswer}`;
      let entry = encoded.get(variant);
      if (!entry) {
        const activity: Activity = {
          event_type,
          sequence_index,
          run: toRun(run),
          pause: activePause ? pendingPause(activePause, level) : null,
          can_answer: canAnswer,
        };
        encoded.set(variant, (entry = { id: cursorAt(position), json: stringifyJson(activity) }));
      }
      entries.push(entry);
    }
    return entries;
  }
}
