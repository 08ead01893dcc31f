import { Injectable } from '@nestjs/common';
import sql, { raw, type Sql } from 'sql-template-tag';
import { Database } from '../../database/database.js';
import { cutByBytes, readPage, type Listing } from '../../database/paging.js';
import { KIND_RULES } from '../../domain/pause-kinds.js';
import type { Reach } from '../../domain/reach.js';
import { EVERY_TENANT, tenantFilter, type TenantFilter } from '../../domain/tenant-scope.js';
import { splitLabel } from '../../domain/values.js';
import type { StoredPause } from '../../pauses/rules/stored-pause.js';
import type { StoredRun } from '../../runs/run.entity.js';
import type { InboxQuery, Page, PageQuery, Run, RunsQuery } from '../../wire.js';
import {
  IS_ACTIVE_PAUSE,
  PAUSE_BYTES,
  PAUSE_COLUMNS,
  toOptionalPause,
  type MaybePauseRow,
} from '../rows/pause-row.js';
import { ownedBy, toRun, toRunAccess } from '../rows/run-row.js';
import { LONGEST_PAUSED, LONGEST_QUEUED, NEWEST, selectRuns, type Selection } from './select-runs.js';

const equals = (column: keyof StoredRun, value: string | undefined) =>
  value === undefined ? undefined : sql`r.${raw(column)} = ${value}`;
const hasLabel = (filter: string) =>
  sql`r.labels @> ${JSON.stringify(Object.fromEntries([splitLabel(filter)]))}::text::jsonb`;

const alone = (runs: Sql) => sql`SELECT r.*, r.size AS bytes FROM (${runs}) r`;
const withPauses = (runs: Sql) => sql`
  SELECT r.*, p.*, r.size + coalesce(p.pause_bytes, 0) AS bytes FROM (${runs}) r LEFT JOIN LATERAL (
    SELECT ${PAUSE_COLUMNS}, ${PAUSE_BYTES} AS pause_bytes FROM runfeed.pauses p WHERE ${IS_ACTIVE_PAUSE} OFFSET 0
  ) p ON true`;

/** The run list, the inbox and the queue of answered runs. */
@Injectable()
export class RunLists {
  constructor(private readonly database: Database) {}

  runs(scope: TenantFilter, reach: Reach, query: RunsQuery): Promise<Page<Run>> {
    const { status = [], label = [], tenant_id } = query;
    const tenant = scope === EVERY_TENANT && tenant_id !== undefined ? tenantFilter(tenant_id) : scope;
    const filters = [
      status.length > 1 ? sql`r.status = ANY(${status}::text[])` : equals('status', status[0]),
      tenant_id === tenant ? undefined : equals('tenant', tenant_id),
      equals('agent_name', query.agent_name),
      query.owner_id === undefined ? undefined : ownedBy(query.owner_id),
      equals('request_id', query.request_id),
      equals('parent_run_id', query.parent_run_id),
      ...label.map(hasLabel),
    ];
    return this.page(
      { list: NEWEST, tenant, reach, filters, between: [query.created_after, query.created_before] },
      alone,
      query,
      toRun,
    );
  }

  inbox<Item>(
    tenant: TenantFilter,
    reach: Reach,
    query: InboxQuery,
    toItem: (run: StoredRun, pause: StoredPause) => Promise<Item | undefined>,
  ): Promise<Page<Item>> {
    const filters = [
      equals('status', query.kind && KIND_RULES[query.kind].status),
      equals('agent_name', query.agent_name),
    ];
    return this.page(
      { list: LONGEST_PAUSED, tenant, reach, filters },
      withPauses,
      query,
      (row: StoredRun & MaybePauseRow) => {
        const pause = toOptionalPause(row);
        // Kinds may share a status.
        return pause && pause.kind === (query.kind ?? pause.kind) ? toItem(row, pause) : undefined;
      },
    );
  }

  queued(
    tenant: TenantFilter,
    reach: Reach,
    agentName: string,
    except: string[],
    query: PageQuery,
  ): Promise<Page<string>> {
    const filters = [equals('agent_name', agentName), sql`r.id <> ALL(${except}::uuid[])`];
    return this.page({ list: LONGEST_QUEUED, tenant, reach, filters }, alone, query, (row) => row.id);
  }

  private page<Row extends StoredRun, Item>(
    selection: Selection,
    measure: (runs: Sql) => Sql,
    query: PageQuery,
    toItem: Listing<Row, Item>['toItem'],
  ): Promise<Page<Item>> {
    const { time, direction } = selection.list;
    const { allows } = selection.reach;
    return readPage<Row, Item>(query, {
      fetch: (after, limit) =>
        this.database
          .reading(selection.tenant)
          .rows(
            cutByBytes(measure(selectRuns(selection, after, limit)), `${time} ${direction}, id ${direction}`),
          ),
      keysetOf: (row) => ({ position: row[time].getTime(), id: row.id }),
      toItem: allows ? async (row) => ((await allows(toRunAccess(row))) ? toItem(row) : undefined) : toItem,
    });
  }
}
