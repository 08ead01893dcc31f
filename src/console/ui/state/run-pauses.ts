import type { AuditedPause } from 'runfeed/client';
import { PAGE_ITEMS, readFullPage } from './full-page.js';
import { Listing } from './listing.js';
import { throttled } from './pacing.js';
import type { Session } from './session.js';

/** A run's audit trail, oldest first. It is read again when the feed has news of the run. */
export class RunPauses {
  readonly listing: Listing<AuditedPause>;
  private size = PAGE_ITEMS;

  constructor({ api, feed }: Session, runId: string, lifetime: AbortSignal) {
    const read = (signal: AbortSignal) =>
      readFullPage((page) => api.client.listPauses(runId, page, { signal }), undefined, { size: this.size });
    this.listing = new Listing(api, read, lifetime);
    const loadSoon = throttled(250, () => void this.listing.load());
    feed.onActivity(lifetime, ({ run }) => {
      if (run.run_id === runId) loadSoon();
    });
    feed.onFreshStart(lifetime, loadSoon);
    void this.listing.load();
  }

  showMore(): void {
    this.size += PAGE_ITEMS;
    void this.listing.load();
  }
}
