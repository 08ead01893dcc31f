import { batch, signal } from '@preact/signals';
import { toStatsQuery, type OverviewFilters } from '../model/overview-filters.js';
import type { Report } from '../model/overview.js';
import { effectUntil, latestOnly } from './pacing.js';
import { isVisible } from './page.js';
import type { Session } from './session.js';

/** Counting is work for the server, so news is taken up no sooner than this, or than so many times as long as it last took. */
const REST = { ms: 3_000, times: 20 };

/** The statistics under one set of filters. They follow the feed while the tab is in view. */
export class Overview {
  readonly report = signal<Report>();
  readonly problem = signal<string>();
  private readonly isStale = signal(false);
  /** Undefined while it is loading. */
  private readonly restMs = signal<number>();
  private readonly nextAttempt: () => AbortSignal;

  constructor(
    private readonly session: Session,
    private readonly filters: OverviewFilters,
    lifetime: AbortSignal,
  ) {
    this.nextAttempt = latestOnly(lifetime);
    const markStale = () => (this.isStale.value = true);
    session.feed.onActivity(lifetime, markStale);
    session.feed.onRemoved(lifetime, markStale);
    session.feed.onFreshStart(lifetime, markStale);
    effectUntil(lifetime, () => {
      if (!this.isStale.value || !isVisible.value || this.restMs.value === undefined) return undefined;
      const timer = setTimeout(() => void this.load(), this.restMs.value);
      return () => clearTimeout(timer);
    });
    void this.load();
  }

  async load(): Promise<void> {
    const [signal, began, { api }] = [this.nextAttempt(), performance.now(), this.session];
    this.restMs.value = undefined;
    this.isStale.value = false;
    const { query, period } = toStatsQuery(this.filters, Date.now());
    try {
      const [byTime, byAgent] = await Promise.all([
        api.client.getStats({ ...query, group_by: [period] }, { signal }),
        api.client.getStats({ ...query, group_by: ['agent_name'] }, { signal }),
      ]);
      batch(() => {
        this.problem.value = undefined;
        this.report.value = { byTime, byAgent };
      });
    } catch (error) {
      if (!signal.aborted) this.problem.value = api.explain(error);
    }
    if (!signal.aborted) this.restMs.value = Math.max(REST.ms, REST.times * (performance.now() - began));
  }
}
