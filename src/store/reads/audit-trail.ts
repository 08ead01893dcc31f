import { Injectable } from '@nestjs/common';
import sql, { type Sql } from 'sql-template-tag';
import { loopShare } from '../../concurrency/loop-share.js';
import { Database } from '../../database/database.js';
import { cutByBytes, readPage, type Keyset } from '../../database/paging.js';
import { inTenant } from '../../database/tenant-sql.js';
import { LIMITS } from '../../domain/limits.js';
import { reaches } from '../../domain/reach.js';
import { narrowedTo, type TenantFilter } from '../../domain/tenant-scope.js';
import { CSV_HEADER, csvChunks } from '../../pauses/rules/audit-csv.js';
import { auditEntry, type TrailReader } from '../../pauses/rules/audit-entries.js';
import type { AuditEntry, AuditQuery, Page, PageQuery } from '../../wire.js';
import {
  extraWeight,
  IS_OVERDUE,
  PAUSE_BYTES,
  PAUSE_COLUMNS,
  toTrailPause,
  type TrailRow,
} from '../rows/pause-row.js';
import { ACCESS_COLUMNS, toRunAccess, type AccessRow } from '../rows/run-row.js';
import { pauseFilters } from './pause-filters.js';
import { SealedCursors } from './sealed-cursors.js';
import { selectAmong, selectNarrow, selectPauses, type PauseSelection } from './select-pauses.js';
import type { Scanned } from './select-runs.js';

/** The pause and its run are null where it does not match, or the run has been erased. */
type Row = { key_id: string; key_at: Date } & Pick<Scanned, 'ends_scan'> &
  ((AccessRow & TrailRow) | { id: null });

/** The run, not the pause's copy of its tenant, decides whose a pause is. */
const withRuns = (pauses: Sql, tenant: TenantFilter) => sql`
  SELECT k.id AS key_id, k.created_at AS key_at, k.ends_scan, found.*, coalesce(found.size, 0) AS bytes
  FROM (${pauses}) k LEFT JOIN LATERAL (
    SELECT r.*, ${PAUSE_COLUMNS}, ${IS_OVERDUE} AS overdue, r.run_size + ${PAUSE_BYTES} AS size
    FROM runfeed.pauses p, LATERAL (
      SELECT ${ACCESS_COLUMNS}, size AS run_size FROM runfeed.runs r WHERE r.id = p.run_id AND (${inTenant(tenant)}) IS TRUE OFFSET 0
    ) r WHERE p.id = k.id AND k.is_match OFFSET 0
  ) found ON true`;

/** The audit trail across runs. */
@Injectable()
export class AuditTrail {
  constructor(
    private readonly database: Database,
    private readonly cursors: SealedCursors,
  ) {}

  /** A page can end at a pause that the reader does not reach, so its cursor is sealed. */
  async page(scope: TenantFilter, reader: TrailReader, query: AuditQuery): Promise<Page<AuditEntry>> {
    const cursor = query.cursor && (await this.cursors.open(query.cursor));
    const { items, next_cursor } = await this.read(scope, reader, query, { cursor, limit: query.limit });
    return { items, next_cursor: next_cursor && (await this.cursors.seal(next_cursor)) };
  }

  /** Every match as CSV. It reads a page at a time, so that a slow consumer holds one page and no connection. */
  async csv(
    scope: TenantFilter,
    reader: TrailReader,
    query: AuditQuery,
    signal?: AbortSignal,
  ): Promise<AsyncGenerator<string, void>> {
    const read = (cursor?: string) => {
      signal?.throwIfAborted();
      return this.read(scope, reader, query, { cursor, limit: LIMITS.pageItems });
    };
    async function* chunksFrom(page: Page<AuditEntry>): AsyncGenerator<string, void> {
      yield CSV_HEADER;
      for (;;) {
        for (const chunk of csvChunks(page.items)) {
          signal?.throwIfAborted();
          yield chunk;
          await loopShare.enter(scope);
        }
        if (page.next_cursor === null) return;
        page = await read(page.next_cursor);
      }
    }
    // Read at once, so that a failure here is still a refusal, and not a file cut short.
    return chunksFrom(await read());
  }

  private async read(
    scope: TenantFilter,
    reader: TrailReader,
    query: AuditQuery,
    page: PageQuery,
  ): Promise<Page<AuditEntry>> {
    const { tenant_id, answered_after, answered_before } = query;
    const tenant = narrowedTo(scope, tenant_id);
    if (tenant === undefined) return { items: [], next_cursor: null };
    const selection: PauseSelection = {
      tenant,
      reach: reader.reach,
      filters: pauseFilters(query),
      answered: [answered_after, answered_before],
    };
    return readPage<Row, AuditEntry>(page, {
      fetch: (after, limit) => this.fetch(selection, after, limit),
      keysetOf: (row) => ({ position: row.key_at.getTime(), id: row.key_id }),
      extraWeight: (row) => (row.id === null ? 0 : extraWeight(row)),
      endsScan: (row) => row.ends_scan,
      toItem: async (row) => {
        if (row.id === null) return undefined;
        const run = toRunAccess(row);
        return (await reaches(reader.reach, run)) ? auditEntry(toTrailPause(row), run, reader) : undefined;
      },
    });
  }

  /** Scans in order. Where that gives up before the page is full, a narrow reach or filter may lead straight to the rest. */
  private async fetch(selection: PauseSelection, after: Keyset | undefined, limit: number) {
    const queries = this.database.reading(selection.tenant);
    const complete = (pauses: Sql) =>
      queries.rows<Row & { bytes: number; has_next: boolean }>(
        cutByBytes(withRuns(pauses, selection.tenant), 'key_at DESC, key_id DESC'),
      );
    const scanned = await complete(selectPauses(selection, after, limit));
    const narrow = scanned.length < limit && scanned.at(-1)?.ends_scan && selectNarrow(selection);
    const [found] = narrow ? await queries.rows<{ ids: string[] | null }>(narrow) : [];
    return found?.ids ? complete(selectAmong(found.ids, selection, after, limit)) : scanned;
  }
}
