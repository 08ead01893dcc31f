import { batch, signal } from '@preact/signals';
import type { Activity, FailureReason, Page, Run, RunsQuery, RunStatus } from 'runfeed/client';
import type { RunFilters } from '../model/run-filters.js';
import { newer } from '../model/runs.js';
import { effectUntil, gathered, latestOnly } from './pacing.js';
import type { Session } from './session.js';

const PAGE_RUNS = 50;

/** A page of runs. Its rows change in place; which runs are on it changes only while nobody points at it. */
export class RunList {
  readonly page = signal<Page<Run>>();
  /** The cursors that led to this page. */
  readonly trail = signal<string[]>([]);
  readonly problem = signal<string>();
  readonly isPointedAt = signal(false);
  readonly isStale = signal(false);
  private readonly query: RunsQuery;
  private readonly nextAttempt: () => AbortSignal;
  /** What the feed has said since the read under way began. */
  private heard: Map<string, Run> | undefined;

  constructor(
    private readonly session: Session,
    { status, failure_reason, label, ...names }: RunFilters,
    lifetime: AbortSignal,
  ) {
    this.query = {
      ...names,
      status: status?.split(',') as RunStatus[],
      failure_reason: failure_reason as FailureReason | undefined,
      label: label ? [label] : undefined,
    };
    this.nextAttempt = latestOnly(lifetime);
    const refreshSoon = gathered(1_000, () => {
      if (this.heard) refreshSoon();
      else if (!this.isPointedAt.value) void this.load();
    });
    effectUntil(lifetime, () => {
      if (this.isStale.value && !this.isPointedAt.value) refreshSoon();
    });
    session.feed.onActivity(lifetime, (activity) => this.apply(activity));
    session.feed.onFreshStart(lifetime, () => void this.load());
    void this.load();
  }

  older(): void {
    const cursor = this.page.value?.next_cursor;
    if (cursor) this.turnTo([...this.trail.value, cursor]);
  }

  newer(): void {
    this.turnTo(this.trail.value.slice(0, -1));
  }

  async load(): Promise<void> {
    const signal = this.nextAttempt();
    const heard = (this.heard = new Map<string, Run>());
    this.isStale.value = false;
    try {
      const items: Run[] = [];
      let cursor = this.trail.value.at(-1);
      do {
        const query = { ...this.query, cursor, limit: PAGE_RUNS - items.length };
        const page = await this.session.api.client.listRuns(query, { signal });
        items.push(...page.items);
        cursor = page.next_cursor ?? undefined;
      } while (cursor && items.length < PAGE_RUNS);
      batch(() => {
        this.problem.value = undefined;
        this.page.value = {
          items: items.map((run) => newer(heard.get(run.run_id), run)),
          next_cursor: cursor ?? null,
        };
      });
    } catch (error) {
      if (!signal.aborted) this.problem.value = this.session.api.explain(error);
    } finally {
      if (this.heard === heard) this.heard = undefined;
    }
  }

  private turnTo(trail: string[]): void {
    this.trail.value = trail;
    this.page.value = undefined;
    void this.load();
  }

  private apply({ run, event_type }: Activity): void {
    this.heard?.set(run.run_id, run);
    const page = this.page.value;
    const at = page?.items.findIndex((listed) => listed.run_id === run.run_id) ?? -1;
    if (page && at >= 0)
      this.page.value = { ...page, items: page.items.with(at, newer(page.items[at], run)) };
    // The server knows what matches; this only tells when it is worth asking.
    const { status, failure_reason } = this.query;
    const fits = failure_reason ? run.failure_reason === failure_reason : status?.includes(run.status);
    const mayHaveMoved = fits === undefined ? event_type === 'run.started' : fits !== at >= 0;
    if (mayHaveMoved && this.trail.value.length === 0) this.isStale.value = true;
  }
}
