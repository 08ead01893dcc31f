import { batch, signal } from '@preact/signals';
import type { AuditedPause } from 'runfeed/client';
import { gathered, latestOnly } from './pacing.js';
import type { Session } from './session.js';

const PAGE_PAUSES = 50;

/** A run's audit trail, oldest first. */
export class RunPauses {
  readonly items = signal<AuditedPause[]>([]);
  readonly hasMore = signal(false);
  readonly problem = signal<string>();
  private wanted = PAGE_PAUSES;
  private readonly nextAttempt: () => AbortSignal;

  constructor(
    private readonly session: Session,
    private readonly runId: string,
    lifetime: AbortSignal,
  ) {
    this.nextAttempt = latestOnly(lifetime);
    const loadSoon = gathered(250, () => void this.load());
    session.feed.onActivity(lifetime, ({ run }) => {
      if (run.run_id === runId) loadSoon();
    });
    session.feed.onFreshStart(lifetime, loadSoon);
    void this.load();
  }

  showMore(): void {
    this.wanted += PAGE_PAUSES;
    void this.load();
  }

  async load(): Promise<void> {
    const signal = this.nextAttempt();
    try {
      const items: AuditedPause[] = [];
      let cursor: string | undefined;
      do {
        const query = { cursor, limit: PAGE_PAUSES };
        const page = await this.session.api.client.listPauses(this.runId, query, { signal });
        items.push(...page.items);
        cursor = page.next_cursor ?? undefined;
      } while (cursor && items.length < this.wanted);
      batch(() => {
        this.problem.value = undefined;
        this.items.value = items;
        this.hasMore.value = cursor !== undefined;
      });
    } catch (error) {
      if (!signal.aborted) this.problem.value = this.session.api.explain(error);
    }
  }
}
