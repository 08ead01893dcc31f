import { signal } from '@preact/signals';
import type { AuditEntry, AuditQuery, Page } from 'runfeed/client';
import type { Api } from './api.js';
import { latestOnly } from './pacing.js';

const PAGE_ENTRIES = 50;

/** A page of the audit trail, as it was when it was read. */
export class AuditPage {
  readonly page = signal<Page<AuditEntry>>();
  readonly problem = signal<string>();
  private readonly nextAttempt: () => AbortSignal;

  constructor(
    private readonly api: Api,
    private readonly query: AuditQuery,
    lifetime: AbortSignal,
  ) {
    this.nextAttempt = latestOnly(lifetime);
    void this.load();
  }

  async load(): Promise<void> {
    const signal = this.nextAttempt();
    this.problem.value = undefined;
    try {
      const items: AuditEntry[] = [];
      let { cursor } = this.query;
      do {
        const query = { ...this.query, cursor, limit: PAGE_ENTRIES - items.length };
        const page = await this.api.client.searchPauses(query, { signal });
        items.push(...page.items);
        cursor = page.next_cursor ?? undefined;
      } while (cursor && items.length < PAGE_ENTRIES);
      this.page.value = { items, next_cursor: cursor ?? null };
    } catch (error) {
      if (!signal.aborted) this.problem.value = this.api.explain(error);
    }
  }
}
