import { Injectable } from '@nestjs/common';
import sql, { empty, join, raw, type Sql } from 'sql-template-tag';
import { Database } from '../../database/database.js';
import { decodeKeyset, type Keyset, type PageQuery } from '../../domain/arguments/paging.js';
import type { InboxQuery } from '../../domain/arguments/pauses.js';
import { splitLabel } from '../../domain/arguments/rules.js';
import type { RunsQuery } from '../../domain/arguments/runs.js';
import type { StoredPause } from '../../domain/pauses.js';
import type { Reach } from '../../domain/reach.js';
import { STATUS_OF_KIND } from '../../domain/status.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import type { Page, Run } from '../../domain/wire.js';
import { IS_PAUSED } from '../entities/run.entity.js';
import { IS_ACTIVE_PAUSE, PAUSE_COLUMNS, toOptionalPause, type MaybePauseRow } from '../rows/pause-row.js';
import { inTenant, RUN_COLUMNS, toRun, toRunAccess, type RunRow } from '../rows/run-row.js';
import { cutByBytes, readPage } from './paging.js';

interface Order {
  time: 'created_at' | 'status_at';
  /** The copy of that time in `run_readers`, where it has one. */
  readerTime?: 'created_at' | 'paused_at';
  direction: 'ASC' | 'DESC';
}

const NEWEST: Order = { time: 'created_at', readerTime: 'created_at', direction: 'DESC' };
const LONGEST_PAUSED: Order = { time: 'status_at', readerTime: 'paused_at', direction: 'ASC' };
const LONGEST_QUEUED: Order = { time: 'status_at', direction: 'ASC' };

interface Selection {
  tenant: TenantFilter;
  reach: Reach;
  order: Order;
  conditions: (Sql | undefined)[];
  /** Exclusive bounds on the order's time. */
  between?: [from: string | undefined, until: string | undefined];
  withPause?: boolean;
}

const equals = (column: keyof RunRow, value: string | undefined) =>
  value === undefined ? undefined : sql`r.${raw(column)} = ${value}`;
const allOf = (conditions: (Sql | undefined)[]) =>
  join(
    conditions.filter((condition) => condition !== undefined),
    ' AND ',
  );

/** The first `limit` runs of a selection, read in order from an index whoever asks. */
function selectRuns(
  { tenant, reach, order, conditions, between }: Selection,
  after: Keyset | undefined,
  limit: number,
): Sql {
  const direction = raw(order.direction);
  const page = (time: string, id: string, more: Sql[]) => sql`
    WHERE ${allOf([
      ...more,
      ...conditions,
      inTenant(tenant),
      equals('id', reach.runId),
      between?.[0] === undefined ? undefined : sql`${raw(time)} > ${between[0]}::timestamptz`,
      between?.[1] === undefined ? undefined : sql`${raw(time)} < ${between[1]}::timestamptz`,
      after &&
        sql`(${raw(time)}, ${raw(id)}) ${raw(order.direction === 'ASC' ? '>' : '<')} (${new Date(after.position)}::timestamptz, ${after.id}::uuid)`,
    ])}
    ORDER BY ${raw(time)} ${direction}, ${raw(id)} ${direction} LIMIT ${limit}`;

  if (!reach.readers || !order.readerTime) {
    const reached =
      reach.readers &&
      sql`EXISTS (SELECT FROM runfeed.run_readers x WHERE x.run_id = r.id AND x.reader = ANY(${reach.readers}::text[]))`;
    return sql`SELECT ${RUN_COLUMNS} FROM runfeed.runs r ${page(`r.${order.time}`, 'r.id', reached ? [reached] : [])}`;
  }
  // One ordered scan for each of the caller's entries, merged.
  const time = `x.${order.readerTime}`;
  return sql`
    SELECT DISTINCT ON (r.${raw(order.time)}, r.id) r.* FROM unnest(${reach.readers}::text[]) me (reader), LATERAL (
      SELECT ${RUN_COLUMNS} FROM runfeed.run_readers x JOIN runfeed.runs r ON r.id = x.run_id
      ${page(time, 'x.run_id', [sql`x.reader = me.reader AND ${raw(time)} IS NOT NULL`, inTenant(tenant, 'x.tenant')])}
    ) r
    ORDER BY r.${raw(order.time)} ${direction}, r.id ${direction} LIMIT ${limit}`;
}

/** The run list, the inbox and the queue of answered runs. */
@Injectable()
export class RunLists {
  constructor(private readonly database: Database) {}

  runs(tenant: TenantFilter, reach: Reach, query: RunsQuery): Promise<Page<Run>> {
    const [status, ...otherStatuses] = query.status ?? [];
    const conditions = [
      otherStatuses.length > 0 ? sql`r.status = ANY(${query.status}::text[])` : equals('status', status),
      equals('tenant', query.tenant_id),
      equals('agent_name', query.agent_name),
      equals('owner_id', query.owner_id),
      equals('request_id', query.request_id),
      equals('parent_run_id', query.parent_run_id),
      ...(query.label ?? []).map(
        (label) => sql`r.labels @> ${JSON.stringify(Object.fromEntries([splitLabel(label)]))}::text::jsonb`,
      ),
    ];
    return this.page(
      { tenant, reach, order: NEWEST, conditions, between: [query.created_after, query.created_before] },
      query,
      toRun,
    );
  }

  inbox<Item>(
    tenant: TenantFilter,
    reach: Reach,
    query: InboxQuery,
    toItem: (run: RunRow, pause: StoredPause) => Promise<Item | undefined>,
  ): Promise<Page<Item>> {
    const conditions = [
      raw(`r.${IS_PAUSED}`),
      equals('status', query.kind && STATUS_OF_KIND[query.kind]),
      equals('agent_name', query.agent_name),
    ];
    return this.page({ tenant, reach, order: LONGEST_PAUSED, conditions, withPause: true }, query, (row) => {
      const pause = toOptionalPause(row as RunRow & MaybePauseRow);
      return pause && toItem(row, pause);
    });
  }

  queued(tenant: TenantFilter, reach: Reach, agentName: string, query: PageQuery): Promise<Page<string>> {
    const conditions = [sql`r.status = 'queued'`, equals('agent_name', agentName)];
    return this.page({ tenant, reach, order: LONGEST_QUEUED, conditions }, query, (row) => row.id);
  }

  private page<Item>(
    selection: Selection,
    { cursor, limit }: PageQuery,
    toItem: (row: RunRow) => Item | undefined | Promise<Item | undefined>,
  ): Promise<Page<Item>> {
    const { order, reach, withPause } = selection;
    const measured = (runs: Sql) => sql`
      SELECT r.*, ${withPause ? sql`${PAUSE_COLUMNS}, r.size + coalesce(octet_length(p.content), 0)` : sql`r.size`} AS bytes
      FROM (${runs}) r ${withPause ? sql`LEFT JOIN runfeed.pauses p ON ${IS_ACTIVE_PAUSE}` : empty}`;
    return readPage<RunRow, Item>(
      {
        fetch: (after, rows) =>
          this.database.rows(
            cutByBytes(
              measured(selectRuns(selection, after, rows)),
              `${order.time} ${order.direction}, id ${order.direction}`,
            ),
          ),
        keysetOf: (row) => ({ position: row[order.time].getTime(), id: row.id }),
        toItem: async (row) =>
          !reach.allows || (await reach.allows(toRunAccess(row))) ? toItem(row) : undefined,
      },
      cursor === undefined ? undefined : decodeKeyset(cursor),
      limit,
    );
  }
}
