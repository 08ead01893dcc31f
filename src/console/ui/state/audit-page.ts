import type { AuditEntry } from 'runfeed/client';
import { toAuditQuery, type AuditFilters } from '../model/audit-filters.js';
import type { Api } from './api.js';
import { readFullPage } from './full-page.js';
import { Listing } from './listing.js';

/** A page of the audit trail, as it was when it was read. */
export function auditPage(
  api: Api,
  filters: AuditFilters,
  cursor: string | undefined,
  lifetime: AbortSignal,
): Listing<AuditEntry> {
  const read = (signal: AbortSignal) =>
    readFullPage(
      (page) => api.client.searchPauses({ ...toAuditQuery(filters), ...page }, { signal }),
      cursor,
    );
  const listing = new Listing(api, read, lifetime);
  void listing.load();
  return listing;
}
