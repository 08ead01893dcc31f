/** Selects a page of runs in order from an index, so that its cost does not grow with the table, whoever asks. */
import sql, { join, raw, type Sql } from 'sql-template-tag';
import type { Keyset } from '../../database/paging.js';
import { inTenant } from '../../database/tenant-sql.js';
import type { Reach } from '../../domain/reach.js';
import { entryKey } from '../../domain/subjects.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import { IS_PAUSED } from '../../runs/run.entity.js';
import { RUN_COLUMNS } from '../rows/run-row.js';

export interface List {
  /** Which runs it holds. */
  members: string;
  time: 'created_at' | 'status_at';
  direction: 'ASC' | 'DESC';
  /** The copy of that time in `run_readers`, which is null for a run outside the list. */
  readerTime?: 'created_at' | 'paused_at';
  /** Leaves out the runs that the caller reaches only as a guest. */
  barsGuests?: true;
}

export const NEWEST: List = {
  members: 'true',
  time: 'created_at',
  direction: 'DESC',
  readerTime: 'created_at',
};
export const LONGEST_PAUSED: List = {
  members: `r.${IS_PAUSED}`,
  time: 'status_at',
  direction: 'ASC',
  readerTime: 'paused_at',
};
export const LONGEST_QUEUED: List = {
  members: "r.status = 'queued'",
  time: 'status_at',
  direction: 'ASC',
  barsGuests: true,
};

export interface Selection {
  list: List;
  tenant: TenantFilter;
  reach: Reach;
  /** Conditions on `r`. */
  filters: (Sql | undefined)[];
  /** Exclusive bounds on the list's time. */
  between?: [from: string | undefined, until: string | undefined];
}

const allOf = (conditions: (Sql | undefined)[]) =>
  join([sql`true`, ...conditions.filter((condition) => condition !== undefined)], ' AND ');

function range(
  { list, between: [from, until] = [undefined, undefined] }: Selection,
  after: Keyset | undefined,
  time: Sql,
  id: Sql,
): Sql {
  const beyond = raw(list.direction === 'ASC' ? '>' : '<');
  return allOf([
    from === undefined ? undefined : sql`${time} > ${from}::timestamptz`,
    until === undefined ? undefined : sql`${time} < ${until}::timestamptz`,
    after && sql`(${time}, ${id}) ${beyond} (${new Date(after.position)}::timestamptz, ${after.id}::uuid)`,
  ]);
}

export function selectRuns(selection: Selection, after: Keyset | undefined, limit: number): Sql {
  const { list, tenant, reach } = selection;
  const readers = reach.readers?.map(entryKey);
  const filters = [...selection.filters, reach.runId === undefined ? undefined : sql`r.id = ${reach.runId}`];
  const inOrder = (time: Sql, id: Sql) =>
    sql`ORDER BY ${time} ${raw(list.direction)}, ${id} ${raw(list.direction)}`;
  const [time, id] = [raw(`r.${list.time}`), sql`r.id`];

  // Not told the limit, the planner picks the plan that starts fastest, however wrong its guess at the number of runs.
  const unseenLimit = sql`(SELECT ${limit}::integer)`;
  const isFiltered = filters.some(Boolean);

  // A filter on all runs may be far narrower than the caller's reach, or far wider, so there the planner chooses.
  if (!readers || !list.readerTime || (list === NEWEST && isFiltered)) {
    const reached =
      readers &&
      sql`EXISTS (
      SELECT FROM runfeed.run_readers x WHERE x.run_id = r.id AND x.reader = ANY(${readers}::text[]) AND ${inTenant(tenant, 'x.tenant')}
        AND ${list.barsGuests ? sql`NOT x.is_guest` : sql`true`})`;
    return sql`
      SELECT ${RUN_COLUMNS} FROM runfeed.runs r
      WHERE ${allOf([raw(list.members), inTenant(tenant), ...filters, reached, range(selection, after, time, id)])}
      ${inOrder(time, id)} LIMIT ${isFiltered ? limit : unseenLimit}`;
  }

  // One ordered scan for each of the caller's entries, merged. OFFSET keeps the join a look-up.
  const [readerTime, readerId] = [raw(`x.${list.readerTime}`), sql`x.run_id`];
  return sql`
    SELECT DISTINCT ON (${time}, ${id}) r.* FROM unnest(${readers}::text[]) me (reader), LATERAL (
      SELECT r.* FROM runfeed.run_readers x, LATERAL (
        SELECT ${RUN_COLUMNS} FROM runfeed.runs r WHERE r.id = x.run_id AND ${allOf(filters)} OFFSET 0
      ) r
      WHERE x.reader = me.reader AND ${inTenant(tenant, 'x.tenant')} AND ${readerTime} IS NOT NULL
        AND ${range(selection, after, readerTime, readerId)}
      ${inOrder(readerTime, readerId)} LIMIT ${unseenLimit}
    ) r
    ${inOrder(time, id)} LIMIT ${limit}`;
}
