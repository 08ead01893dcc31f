/** Selects a page of the audit trail, newest first, at a cost that does not grow with the table. */
import sql, { join, raw, type Sql } from 'sql-template-tag';
import { pastKeyset, type Keyset } from '../../database/paging.js';
import { inTenant } from '../../database/tenant-sql.js';
import type { Reach } from '../../domain/reach.js';
import { EVERY_TENANT, type TenantFilter } from '../../domain/tenant-scope.js';
import { IN_EVERY_TENANT, PROMPT_ANSWER } from '../../pauses/pause.entity.js';
import { IS_OVERDUE } from '../rows/pause-row.js';
import { MAX_SCANNED_RUNS as MAX_SCANNED } from './list-selection.js';
import { EVERY_KIND, OVERDUE, type PauseFilter, type Source } from './pause-filters.js';
import { allOf, inOpaqueTenant, opaque, readerKeys } from './sql-parts.js';

export interface PauseSelection {
  tenant: TenantFilter;
  reach: Reach;
  filters: PauseFilter[];
  /** Exclusive bounds on when a pause ended. */
  answered: [from: string | undefined, until: string | undefined];
}

/** A reach or a filter is narrow if it has no more runs or pauses than this. */
const MAX_NARROW = 2_500;

const TESTED = [
  'run_id',
  'kind',
  'agent_name',
  'tool',
  'other_tools',
  'outcome',
  'answered_by',
  'answered_at',
  'expires_at',
];
const testedOf = (table: string) => raw(TESTED.map((column) => `${table}.${column}`).join(', '));
const NEWEST_FIRST = raw('ORDER BY created_at DESC, id DESC');
const PROMPT = raw(PROMPT_ANSWER);
const idOf = ({ table }: Source) => (table === 'pauses' ? 'x.id' : 'x.pause_id');

function testsOf({ reach, filters, answered: [from, until] }: PauseSelection): Sql {
  const endedAt = sql`CASE WHEN ${IS_OVERDUE} THEN p.expires_at ELSE p.answered_at END`;
  return allOf([
    from === undefined ? undefined : sql`${endedAt} > ${from}::timestamptz`,
    until === undefined ? undefined : sql`${endedAt} < ${until}::timestamptz`,
    ...filters.map(({ test }) => test),
    reach.readers &&
      sql`EXISTS (SELECT FROM runfeed.run_readers WHERE run_id = p.run_id AND reader = ANY(${readerKeys(reach.readers)}) OFFSET 0)`,
  ]);
}

/** One index's pauses in order. */
function scanSource(
  source: Source,
  tenant: TenantFilter,
  bounds: (Sql | undefined)[],
  after: Keyset | undefined,
): Sql {
  const id = idOf(source);
  const where = allOf([
    inOpaqueTenant(tenant, 'x'),
    ...bounds,
    pastKeyset(after, 'x.created_at', id, 'DESC'),
  ]);
  const limit = opaque(MAX_SCANNED, 'integer');
  // An order and a limit, even a null one, hold the planner to the source's own index.
  const rows = source.order
    ? sql`(SELECT * FROM runfeed.pauses x WHERE ${source.where} ORDER BY ${raw(source.order)} LIMIT ${opaque(null, 'integer')}) x WHERE ${where}`
    : sql`runfeed.${raw(source.table)} x WHERE ${source.where} AND ${where}`;
  if (source.table === 'pauses')
    return sql`(SELECT x.created_at, x.id, ${testedOf('x')} FROM ${rows} ${NEWEST_FIRST} LIMIT ${limit})`;
  return sql`(
    SELECT x.created_at, x.id, ${testedOf('p')}
    FROM (SELECT x.created_at, x.pause_id AS id FROM ${rows} ${NEWEST_FIRST} LIMIT ${limit}) x,
      LATERAL (SELECT * FROM runfeed.pauses WHERE id = x.id OFFSET 0) p
    ORDER BY x.created_at DESC, x.id DESC LIMIT ${limit})`;
}

const merged = (scans: Sql[]) =>
  sql`(SELECT * FROM (${join(scans, ' UNION ALL ')}) scans ${NEWEST_FIRST} LIMIT ${opaque(MAX_SCANNED, 'integer')})`;

/** The filter whose indexes are scanned in place of the whole list. They are in order only within a tenant. */
function leadingFilter({ tenant, reach, filters }: PauseSelection): PauseFilter | undefined {
  return tenant === EVERY_TENANT || reach.runId !== undefined ? undefined : filters[0];
}

function sourcesOf(selection: PauseSelection): Source[] {
  const { tenant, reach } = selection;
  if (reach.runId !== undefined)
    return [{ table: 'pauses', where: sql`x.run_id = ${reach.runId}`, order: 'x.sequence_index' }];
  if (tenant === EVERY_TENANT) return [{ table: 'pauses', where: raw(`x.${IN_EVERY_TENANT}`) }];
  return leadingFilter(selection)?.sources ?? EVERY_KIND;
}

/**
 * The order is that of opening, which never changes, but the range is of answers. So the scan stops just before the
 * range, and the pauses that had opened earlier and were still waiting then follow.
 */
function scan(selection: PauseSelection, after: Keyset | undefined): Sql {
  const {
    tenant,
    reach,
    answered: [from, until],
  } = selection;
  const floor =
    from !== undefined && reach.runId === undefined ? sql`${from}::timestamptz - ${PROMPT}` : undefined;
  // By another instance's clock, an answer can be a little earlier than its pause.
  const ceiling = until === undefined ? undefined : sql`${until}::timestamptz + ${PROMPT}`;
  const bounds = [floor && sql`x.created_at >= ${floor}`, ceiling && sql`x.created_at < ${ceiling}`];
  const recent = merged(sourcesOf(selection).map((source) => scanSource(source, tenant, bounds, after)));
  return floor ? sql`(${recent} UNION ALL ${scanEarlier(selection, floor, after)})` : recent;
}

/**
 * Pauses that opened before `floor`, with all that ended in the range. The index of late answers leads straight to those, but is
 * read for the whole range. Where that is more than a scan's worth, a leading filter's own scans go on instead.
 */
function scanEarlier(selection: PauseSelection, floor: Sql, after: Keyset | undefined): Sql {
  const {
    tenant,
    answered: [from, until],
  } = selection;
  const scanOf = (sources: Source[]) =>
    merged(sources.map((source) => scanSource(source, tenant, [sql`x.created_at < ${floor}`], after)));
  const order = 'x.tenant, x.answered_at';
  const isLate = allOf([
    sql`x.answered_at - x.created_at > ${PROMPT} AND x.answered_at > ${opaque(from, 'timestamptz')}`,
    until === undefined ? undefined : sql`x.answered_at < ${opaque(until, 'timestamptz')}`,
    inOpaqueTenant(tenant, 'x'),
  ]);
  const late = scanOf([
    { table: 'pauses', where: sql`${isLate} AND x.created_at < (SELECT ${floor})`, order },
    OVERDUE,
  ]);
  const leading = leadingFilter(selection);
  if (!leading) return late;
  return sql`(
    WITH late_answers AS MATERIALIZED (
      SELECT count(*) <= ${MAX_SCANNED} AS are_few FROM (
        SELECT FROM runfeed.pauses x WHERE ${isLate} ORDER BY ${raw(order)} LIMIT ${opaque(MAX_SCANNED + 1, 'integer')}) x)
    SELECT * FROM ${late} p WHERE (SELECT are_few FROM late_answers)
    UNION ALL SELECT * FROM ${scanOf(leading.sources)} p WHERE NOT (SELECT are_few FROM late_answers))`;
}

/** The first matches, as `id`, `created_at` and `Scanned`. Only a row that ends the scan can fail to match. */
export function selectPauses(selection: PauseSelection, after: Keyset | undefined, limit: number): Sql {
  return sql`
    SELECT id, created_at, is_match, ends_scan FROM (
      SELECT id, created_at, (${testsOf(selection)}) IS TRUE AS is_match,
        row_number() OVER (ROWS UNBOUNDED PRECEDING) = ${MAX_SCANNED} AS ends_scan
      FROM ${scan(selection, after)} p LIMIT ${MAX_SCANNED}
    ) p WHERE is_match OR ends_scan LIMIT ${limit}`;
}

/** The same from a few pauses that are known by id. */
export function selectAmong(
  ids: string[],
  selection: PauseSelection,
  after: Keyset | undefined,
  limit: number,
): Sql {
  return sql`
    SELECT p.id, p.created_at, true AS is_match, false AS ends_scan
    FROM unnest(${ids}::uuid[]) known (id), LATERAL (SELECT * FROM runfeed.pauses WHERE id = known.id OFFSET 0) p
    WHERE ${allOf([inTenant(selection.tenant, 'p.tenant'), pastKeyset(after, 'p.created_at', 'p.id', 'DESC'), testsOf(selection)])}
    ORDER BY p.created_at DESC, p.id DESC LIMIT ${limit}`;
}

const JUST_TOO_MANY = sql`LIMIT ${opaque(MAX_NARROW + 1, 'integer')}`;

/** NULL if they are many. */
const idsIfFew = (pauses: Sql) => sql`(
  SELECT CASE WHEN count(*) <= ${MAX_NARROW} THEN coalesce(array_agg(id::text), '{}') END
  FROM (SELECT * FROM (${pauses}) found LIMIT ${MAX_NARROW + 1}) found)`;

/** Only a source's own index has this order. */
const idsOf = (source: Source, tenant: TenantFilter) => sql`(
  SELECT ${raw(idOf(source))} AS id FROM runfeed.${raw(source.table)} x WHERE ${allOf([source.where, inOpaqueTenant(tenant, 'x')])}
  ORDER BY ${raw(source.order ?? 'x.tenant, x.created_at')} ${JUST_TOO_MANY})`;

const ofFewRuns = (readers: readonly string[], tenant: TenantFilter) => sql`(
  WITH reached AS MATERIALIZED (
    SELECT x.run_id FROM unnest(${readerKeys(readers)}) own (reader), LATERAL (
      SELECT x.run_id FROM runfeed.run_readers x WHERE ${allOf([sql`x.reader = own.reader`, inOpaqueTenant(tenant, 'x')])}
      ORDER BY x.tenant, x.created_at ${JUST_TOO_MANY}
    ) x LIMIT ${MAX_NARROW + 1})
  SELECT ${idsIfFew(sql`
    SELECT x.id FROM (SELECT DISTINCT run_id FROM reached) r,
      LATERAL (SELECT id FROM runfeed.pauses WHERE run_id = r.run_id OFFSET 0) x`)}
  WHERE (SELECT count(*) FROM reached) <= ${MAX_NARROW})`;

/**
 * For when a scan gives up: the pauses of the reach or of a filter that it did not go by, as `ids`, if those are few.
 * Undefined if there is nothing else to go by.
 */
export function selectNarrow(selection: PauseSelection): Sql | undefined {
  const { tenant, reach, filters } = selection;
  if (reach.runId !== undefined) return undefined;
  const probes = filters
    .filter((filter) => filter !== leadingFilter(selection))
    .map(({ sources }) =>
      idsIfFew(
        join(
          sources.map((source) => idsOf(source, tenant)),
          ' UNION ALL ',
        ),
      ),
    );
  if (reach.readers) probes.push(ofFewRuns(reach.readers, tenant));
  return probes.length > 0 ? sql`SELECT coalesce(${join(probes)}) AS ids` : undefined;
}
