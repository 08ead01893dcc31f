import { Injectable } from '@nestjs/common';
import sql, { type Sql } from 'sql-template-tag';
import { Database } from '../../database/database.js';
import { recurring } from '../../database/kept-plans.js';
import { cutByBytes, pastKeyset, readPage, type Listing } from '../../database/paging.js';
import { KIND_RULES } from '../../domain/pause-kinds.js';
import { actorEntries, type Actor, type Reach } from '../../domain/reach.js';
import { asciiLowerCase, subjectKey } from '../../domain/subjects.js';
import { narrowedTo, type TenantFilter } from '../../domain/tenant-scope.js';
import { splitLabel } from '../../domain/values.js';
import type { StoredPause } from '../../pauses/rules/stored-pause.js';
import type { InboxQuery, Page, PageQuery, RunFilterQuery, RunsQuery } from '../../wire.js';
import { LISTED_COLUMNS, WAITING_COLUMNS, type ListedRun, type WaitingRun } from '../rows/listed-run.js';
import {
  extraWeight,
  IS_ACTIVE_PAUSE,
  PAUSE_BYTES,
  PAUSE_COLUMNS,
  toOptionalPause,
  type MaybePauseRow,
} from '../rows/pause-row.js';
import { LAST_EVENT, toRunAccess } from '../rows/run-row.js';
import { isClaimable, type Queue } from './claimable.js';
import { INDEXED, LONGEST_PAUSED, NEWEST, type Filter, type Selection } from './list-selection.js';
import { narrowIds } from './narrow-filters.js';
import { pauseFilters } from './pause-filters.js';
import { SealedCursors } from './sealed-cursors.js';
import { leadingFilter, selectAmong, selectRuns, type Scanned } from './select-runs.js';
import { allOf, inOpaqueTenant, opaque, readerKeys } from './sql-parts.js';

const labelAsJson = (label: string) => JSON.stringify(Object.fromEntries([splitLabel(label)]));

function filterBy(name: keyof typeof INDEXED, ...given: (string | undefined)[]): Filter[] {
  const values = [...new Set(given)].filter((value) => value !== undefined);
  return values.length > 0 ? [{ ...INDEXED[name], values }] : [];
}

/** What the run list's filters select. Undefined if they name a tenant outside the scope. */
export function runSelection(
  scope: TenantFilter,
  reach: Reach,
  query: RunFilterQuery,
): Selection | undefined {
  const { status = [], label = [], tenant_id, owner_id } = query;
  const tenant = narrowedTo(scope, tenant_id);
  if (tenant === undefined) return undefined;
  const filters = [
    ...filterBy('request', query.request_id),
    ...filterBy('parent', query.parent_run_id),
    ...filterBy('failure', query.failure_reason),
    ...filterBy('owner', owner_id && subjectKey(owner_id)),
    ...filterBy('agent', query.agent_name),
    ...filterBy('status', ...status),
  ];
  const labels = label.map(labelAsJson);
  return {
    list: NEWEST,
    tenant,
    reach,
    filters,
    labels,
    between: [query.created_after, query.created_before],
  };
}

/** Wider than `mayAnswer`, which has the last word: it ignores the case of every entry, and all but `approvers`. */
const mightAnswer = (actor: Actor) => sql`EXISTS (
  SELECT FROM runfeed.pauses p WHERE ${IS_ACTIVE_PAUSE} AND (p.approvers IS NULL OR EXISTS (
    SELECT FROM unnest(p.approvers) approver WHERE lower(approver COLLATE "C") = ANY(
      ${actorEntries(actor).map(asciiLowerCase)}::text[])
  )) OFFSET 0
)`;

const pausePasses = (test: Sql) =>
  sql`EXISTS (SELECT FROM runfeed.pauses p WHERE ${IS_ACTIVE_PAUSE} AND ${test} OFFSET 0)`;

/** What a list reads of each run. */
interface RowShape<Row> {
  columns: Sql;
  /** Adds `bytes`, and what is looked up only for the runs that are on the page. */
  complete: (runs: Sql) => Sql;
  timeOf: (row: Row) => Date;
  extraWeight?: (row: Row) => number;
}

const RUN_ALONE: RowShape<ListedRun> = {
  columns: LISTED_COLUMNS,
  complete: (runs) => sql`SELECT r.*, ${LAST_EVENT}, r.size AS bytes FROM (${runs}) r`,
  timeOf: (row) => row.created_at,
};

const RUN_WITH_PAUSE: RowShape<WaitingRun & MaybePauseRow> = {
  columns: WAITING_COLUMNS,
  complete: (runs) => sql`
    SELECT r.*, p.*, r.size + coalesce(p.pause_bytes, 0) AS bytes FROM (${runs}) r LEFT JOIN LATERAL (
      SELECT ${PAUSE_COLUMNS}, ${PAUSE_BYTES} AS pause_bytes FROM runfeed.pauses p WHERE r.is_match AND ${IS_ACTIVE_PAUSE} OFFSET 0
    ) p ON true`,
  timeOf: (row) => row.status_at,
  extraWeight,
};

const isAllowed = async ({ allows }: Reach, run: ListedRun) => !allows || allows(toRunAccess(run));

/** The run list, the inbox and the queue. */
@Injectable()
export class RunLists {
  constructor(
    private readonly database: Database,
    private readonly cursors: SealedCursors,
  ) {}

  async runs<Item>(
    scope: TenantFilter,
    reach: Reach,
    query: RunsQuery,
    toItem: (run: ListedRun) => Item,
  ): Promise<Page<Item>> {
    const selection = runSelection(scope, reach, query);
    return selection ? this.page(selection, RUN_ALONE, query, toItem) : { items: [], next_cursor: null };
  }

  inbox<Item>(
    tenant: TenantFilter,
    { reach, viewer }: { reach: Reach; viewer: Actor },
    query: InboxQuery,
    toItem: (run: WaitingRun, pause: StoredPause) => Promise<Item | undefined>,
  ): Promise<Page<Item>> {
    const filters = [
      ...filterBy('agent', query.agent_name),
      ...filterBy('status', query.kind && KIND_RULES[query.kind].status),
    ];
    const conditions = pauseFilters({ tool: query.tool }).map(({ test }) => pausePasses(test));
    if (query.can_answer) conditions.push(mightAnswer(viewer));
    const condition = conditions.length > 0 ? allOf(conditions) : undefined;
    return this.page(
      { list: LONGEST_PAUSED, tenant, reach, filters, labels: query.label?.map(labelAsJson), condition },
      RUN_WITH_PAUSE,
      query,
      (row) => {
        const pause = toOptionalPause(row);
        // Kinds may share a status.
        return pause && pause.kind === (query.kind ?? pause.kind) ? toItem(row, pause) : undefined;
      },
    );
  }

  /** Longest queued first, without the runs that the caller reaches only as a guest. */
  queued(
    { tenant, reach, agentName, isResumable }: Queue,
    except: string[],
    query: PageQuery,
  ): Promise<Page<string>> {
    const claimable = allOf([
      // Compared by ANY, the agent stays part of the order, which then only the queue's own index has.
      sql`r.status = 'queued' AND r.agent_name = ANY(ARRAY[${opaque(agentName, 'text')}]) AND r.id <> ALL(${except}::uuid[])`,
      inOpaqueTenant(tenant, 'r'),
      isClaimable(sql`${isResumable}::boolean`),
      reach.runId === undefined ? undefined : sql`r.id = ${reach.runId}`,
      reach.readers &&
        sql`EXISTS (
          SELECT FROM runfeed.run_readers x
          WHERE x.run_id = r.id AND (x.reader = ANY(${readerKeys(reach.readers)}) AND NOT x.is_guest) IS TRUE OFFSET 0)`,
    ]);
    return readPage<ListedRun, string>(query, {
      fetch: (after, limit) => {
        const runs = sql`
          SELECT ${LISTED_COLUMNS}, r.size AS bytes FROM runfeed.runs r
          WHERE ${allOf([claimable, pastKeyset(after, 'r.status_at', 'r.id', 'ASC')])}
          ORDER BY r.agent_name, r.status_at, r.id LIMIT ${opaque(limit, 'integer')}`;
        return this.database.reading(tenant).rows(cutByBytes(runs, 'status_at, id'));
      },
      keysetOf: (row) => ({ position: row.status_at.getTime(), id: row.id }),
      toItem: async (row) => ((await isAllowed(reach, row)) ? row.id : undefined),
    });
  }

  private async page<Row extends ListedRun, Item>(
    selection: Selection,
    { columns, complete, timeOf, extraWeight }: RowShape<Row>,
    query: PageQuery,
    toItem: Listing<Row, Item>['toItem'],
  ): Promise<Page<Item>> {
    const { list, tenant, reach } = selection;
    const cursor = query.cursor && (await this.cursors.open(query.cursor));
    const ids = await this.candidates(selection);
    const { items, next_cursor } = await readPage<Row & Scanned, Item>(
      { ...query, cursor },
      {
        fetch: (after, limit) => {
          const runs = ids
            ? selectAmong(ids, columns, selection, after, limit)
            : selectRuns(columns, selection, after, limit);
          const order = `${list.time} ${list.direction}, id ${list.direction}`;
          return this.database.reading(tenant).rows(recurring(cutByBytes(complete(runs), order)));
        },
        keysetOf: (row) => ({ position: timeOf(row).getTime(), id: row.id }),
        extraWeight,
        endsScan: (row) => row.ends_scan,
        toItem: async (row) => (row.is_match && (await isAllowed(reach, row)) ? toItem(row) : undefined),
      },
    );
    return {
      items,
      next_cursor: next_cursor && reach.allows ? await this.cursors.seal(next_cursor) : next_cursor,
    };
  }

  /** A few runs that include all of the selection's, or undefined if it is to be scanned for. */
  private async candidates(selection: Selection): Promise<string[] | undefined> {
    const { tenant, reach, filters, labels = [] } = selection;
    if (reach.runId !== undefined) return [reach.runId];
    const scansOnlyMatches = filters.length + labels.length === 1 && leadingFilter(selection);
    return scansOnlyMatches ? undefined : narrowIds(this.database.reading(tenant), selection);
  }
}
