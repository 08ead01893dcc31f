/** Selects a page of runs in order from an index, so that its cost does not grow with the table, whoever asks. */
import sql, { empty, raw, type Sql } from 'sql-template-tag';
import { pastKeyset, type Keyset } from '../../database/paging.js';
import { inTenant } from '../../database/tenant-sql.js';
import { entryKey } from '../../domain/subjects.js';
import { EVERY_TENANT } from '../../domain/tenant-scope.js';
import {
  HAS_LABELS,
  MAX_SCANNED_RUNS,
  NEWEST,
  withinTenant,
  type Filter,
  type Selection,
} from './list-selection.js';
import { allOf, opaque, readerKeys } from './sql-parts.js';

/** The scans of one statement share `MAX_SCANNED_RUNS`, but a caller with many groups must still get on. */
const MIN_SCAN_RUNS = 500;

/** Only the row at which a scan stopped can fail to match. The caller's readers reach it, so it can be their cursor. */
export interface Scanned {
  is_match: boolean;
  ends_scan: boolean;
}

const inOrder = ({ list }: Selection, time = `r.${list.time}`, id = 'r.id') =>
  raw(`${time} ${list.direction}, ${id} ${list.direction}`);

function inRange(
  { list, between: [from, until] = [undefined, undefined] }: Selection,
  after: Keyset | undefined,
  time = `r.${list.time}`,
  id = 'r.id',
): Sql {
  return allOf([
    from === undefined ? undefined : sql`${raw(time)} > ${from}::timestamptz`,
    until === undefined ? undefined : sql`${raw(time)} < ${until}::timestamptz`,
    pastKeyset(after, time, id, list.direction),
  ]);
}

export const conditionsOf = ({ filters, labels = [], condition }: Selection): Sql[] => [
  ...filters.map(({ key, type, values }) => sql`${key} = ANY(${values}::${raw(type)}[])`),
  ...labels.map((label) => sql`${HAS_LABELS} AND r.labels @> ${label}::text::jsonb`),
  ...(condition ? [condition] : []),
];

/** The filter whose index is scanned in place of the whole list. That index knows nothing of readers. */
export function leadingFilter({ list, tenant, reach, filters }: Selection): Filter | undefined {
  if (list !== NEWEST || tenant === EVERY_TENANT || reach.readers) return undefined;
  return filters.find((filter) => filter.isByTime);
}

/** The first runs in order for `scan.value`, which is one of the caller's entries. OFFSET keeps the join a look-up. */
function scanReader(selection: Selection, after: Keyset | undefined, length: number): Sql {
  const [time, id] = [`x.${selection.list.readerTime}`, 'x.run_id'];
  return sql`
    SELECT r.* FROM (
      SELECT x.run_id FROM runfeed.run_readers x
      WHERE x.reader = scan.value AND ${inTenant(selection.tenant, 'x.tenant')} AND ${raw(time)} IS NOT NULL
        AND ${inRange(selection, after, time, id)}
      ORDER BY ${inOrder(selection, time, id)} LIMIT ${opaque(length, 'integer')}
    ) x, LATERAL (SELECT * FROM runfeed.runs WHERE id = x.run_id OFFSET 0) r`;
}

/** The first runs in order. Compared by ANY, `key` stays part of that order, which then only its own index has. */
function scanRuns(
  selection: Selection,
  after: Keyset | undefined,
  length: number,
  by?: { key: Sql; value: Sql; within?: Sql },
): Sql {
  const { members, direction } = selection.list;
  return sql`
    SELECT * FROM runfeed.runs r
    WHERE ${allOf([members, by && sql`${by.key} = ANY(ARRAY[${by.value}])`, by?.within, inRange(selection, after)])}
    ORDER BY ${by ? sql`${by.key} ${raw(direction)},` : empty} ${inOrder(selection)} LIMIT ${opaque(length, 'integer')}`;
}

/** `columns` are those of `r`, and include its id and the list's time. */
export function selectRuns(
  columns: Sql,
  selection: Selection,
  after: Keyset | undefined,
  limit: number,
): Sql {
  const { list, tenant, reach } = selection;
  const [conditions, leading] = [conditionsOf(selection), leadingFilter(selection)];
  const values = reach.readers?.map(entryKey) ?? leading?.values;
  const share = Math.max(MIN_SCAN_RUNS, Math.ceil(MAX_SCANNED_RUNS / (values?.length || 1)));
  const length = conditions.length > 0 ? share : limit;

  const by = leading
    ? { key: leading.key, value: raw(`scan.value::${leading.type}`), within: withinTenant(leading, tenant) }
    : tenant === EVERY_TENANT
      ? undefined
      : { key: sql`r.tenant`, value: opaque(tenant, 'text') };
  const scan = reach.readers ? scanReader(selection, after, length) : scanRuns(selection, after, length, by);
  const matches =
    conditions.length === 0
      ? sql`SELECT ${columns}, true AS is_match, false AS ends_scan FROM (${scan}) r LIMIT ${limit}`
      : sql`
        SELECT ${columns}, is_match, ends_scan FROM (
          SELECT r.*, (${allOf(conditions)}) IS TRUE AS is_match, row_number() OVER (ROWS UNBOUNDED PRECEDING) = ${length} AS ends_scan
          FROM (${scan}) r LIMIT ${length}
        ) r WHERE is_match OR ends_scan LIMIT ${limit}`;
  if (!values) return matches;

  // One scan for each value, merged. All of them are complete up to the first row that ends one.
  return sql`
    SELECT DISTINCT ON (r.${raw(list.time)}, r.id) r.* FROM unnest(${opaque(values, 'text[]')}) scan (value), LATERAL (${matches}) r
    ORDER BY ${inOrder(selection)}, r.ends_scan DESC LIMIT ${limit}`;
}

/** The same from a few runs that are known by id. */
export function selectAmong(
  ids: string[],
  columns: Sql,
  selection: Selection,
  after: Keyset | undefined,
  limit: number,
): Sql {
  const { list, tenant, reach } = selection;
  const reached =
    reach.readers &&
    sql`EXISTS (SELECT FROM runfeed.run_readers x WHERE x.run_id = r.id AND x.reader = ANY(${readerKeys(reach.readers)}) OFFSET 0)`;
  return sql`
    SELECT ${columns}, true AS is_match, false AS ends_scan
    FROM unnest(${opaque(ids, 'uuid[]')}) known (id), LATERAL (SELECT * FROM runfeed.runs WHERE id = known.id OFFSET 0) r
    WHERE ${allOf([list.members, inTenant(tenant), inRange(selection, after), ...conditionsOf(selection), reached])}
    ORDER BY ${inOrder(selection)} LIMIT ${limit}`;
}
