import { batch, signal } from '@preact/signals';
import { isRunfeedError, type Page, type Run } from 'runfeed/client';
import { hasIdPart, isWholeId, mayMatch, toRunsQuery, type RunFilters } from '../model/run-filters.js';
import { newer } from '../model/runs.js';
import { PAGE_ITEMS, readFullPage } from './full-page.js';
import { effectUntil, latestOnly, throttled } from './pacing.js';
import type { Session } from './session.js';

/** The API finds no run by a part of its id, so a page of such a search looks through this many. */
export const SEARCHED_RUNS = 1_000;

/** A page of runs. Its rows change in place; which runs are on it changes only while nobody points at it. */
export class RunList {
  readonly page = signal<Page<Run>>();
  /** The runs that have been erased or withdrawn since the page was read. */
  readonly removed = signal<ReadonlySet<string>>(new Set());
  readonly problem = signal<string>();
  readonly isPointedAt = signal(false);
  readonly isStale = signal(false);
  private readonly nextAttempt: () => AbortSignal;
  /** The feed's updates since the read under way began. The read may have missed them, so they are applied again after it. */
  private missed: (() => void)[] | undefined;

  constructor(
    private readonly session: Session,
    private readonly filters: RunFilters,
    private readonly cursor: string | undefined,
    lifetime: AbortSignal,
  ) {
    this.nextAttempt = latestOnly(lifetime);
    const refreshSoon = throttled(1_000, () => {
      if (this.missed) refreshSoon();
      else if (this.isStale.value && !this.isPointedAt.value) void this.load();
    });
    effectUntil(lifetime, () => {
      if (this.isStale.value && !this.isPointedAt.value) refreshSoon();
    });
    const update = (apply: () => void) => {
      this.missed?.push(apply);
      apply();
    };
    session.feed.onActivity(lifetime, ({ run, type }) => update(() => this.see(run, type === 'changed')));
    session.feed.onRemoved(lifetime, (runId) => update(() => this.remove(runId)));
    session.feed.onFreshStart(lifetime, () => void this.load());
    void this.load();
  }

  async load(): Promise<void> {
    const signal = this.nextAttempt();
    const missed: (() => void)[] = (this.missed = []);
    this.isStale.value = false;
    try {
      const { run_id = '' } = this.filters;
      const page = await (isWholeId(run_id) ? this.readRun(run_id, signal) : this.readPage(signal));
      batch(() => {
        this.problem.value = undefined;
        this.page.value = page;
        this.removed.value = new Set();
        this.isStale.value = false;
        for (const apply of missed) apply();
      });
    } catch (error) {
      if (!signal.aborted) this.problem.value = this.session.api.explain(error);
    } finally {
      if (this.missed === missed) this.missed = undefined;
    }
  }

  private async readRun(runId: string, signal: AbortSignal): Promise<Page<Run>> {
    try {
      return { items: [await this.session.api.client.getRun(runId, { signal })], next_cursor: null };
    } catch (error) {
      if (isRunfeedError(error, 'run_not_found')) return { items: [], next_cursor: null };
      throw error;
    }
  }

  private readPage(signal: AbortSignal): Promise<Page<Run>> {
    const { session, filters, cursor } = this;
    return readFullPage(
      (page) => session.api.client.listRuns({ ...toRunsQuery(filters), ...page }, { signal }),
      cursor,
      { keeps: (run) => hasIdPart(run, filters.run_id), maxRead: SEARCHED_RUNS },
    );
  }

  private see(seen: Run, hasChanged: boolean): void {
    const page = this.page.value;
    if (!page) return;
    const at = page.items.findIndex((listed) => listed.run_id === seen.run_id);
    const run = newer(page.items[at], seen);
    if (at >= 0) this.page.value = { ...page, items: page.items.with(at, run) };
    const isShown = at >= 0 && !this.removed.value.has(run.run_id);
    const fits = mayMatch(run, this.filters);
    if (isShown ? !fits : fits && this.mayBeOn(page, run, hasChanged)) this.isStale.value = true;
  }

  /** Where a later page begins is known only to its cursor, so the busy newest runs are judged by its first row. */
  private mayBeOn({ items, next_cursor }: Page<Run>, { created_at }: Run, hasChanged: boolean): boolean {
    const isTooOld = next_cursor !== null && created_at < (items[PAGE_ITEMS - 1]?.created_at ?? '');
    const isTooNew = this.cursor !== undefined && created_at > (items[0]?.created_at ?? '');
    return !isTooOld && (hasChanged || !isTooNew);
  }

  private remove(runId: string): void {
    if (!this.page.value?.items.some((run) => run.run_id === runId)) return;
    this.removed.value = new Set([...this.removed.value, runId]);
    this.isStale.value = true;
  }
}
