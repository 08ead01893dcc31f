/** Finds the runs of a filter that matches few, however far down the list they are. */
import sql, { join, raw, type Sql } from 'sql-template-tag';
import type { Queries } from '../../database/database.js';
import { recurring } from '../../database/kept-plans.js';
import { inTenant } from '../../database/tenant-sql.js';
import { HAS_LABELS, MAX_SCANNED_RUNS, withinTenant, type Filter, type Selection } from './list-selection.js';
import { allOf, opaque } from './sql-parts.js';

/** A filter is narrow if it matches no more of the tenant's runs than this. */
const MAX_NARROW_RUNS = 500;

/** Only the filter's own index has this order. The outer limit keeps the estimated cost below where JIT starts. */
function withValue(filter: Filter, { tenant }: Selection): Sql {
  const { key, type, values } = filter;
  const hasValue = sql`${key} = ANY(${opaque(values, `${type}[]`)}::${raw(type)}[])`;
  return sql`
    SELECT * FROM (
      SELECT r.id, r.tenant FROM runfeed.runs r WHERE ${allOf([hasValue, withinTenant(filter, tenant)])}
      ORDER BY ${key} LIMIT ${opaque(MAX_SCANNED_RUNS, 'integer')}
    ) r LIMIT ${MAX_SCANNED_RUNS}`;
}

/** The planner takes each condition to keep 1% of the table. Said twice, a label is too rare for any plan but its index. */
const withLabels = (labels: string[]) => sql`
  SELECT r.id, r.tenant FROM runfeed.runs r
  WHERE ${HAS_LABELS} AND ${allOf([...labels, ...labels].map((label) => sql`r.labels @> ${opaque(label, 'text')}::jsonb`))}`;

/** NULL if they are many. The index of labels holds every tenant's runs together, so those of others count against the scan. */
const idsIfFew = (runs: Sql, { tenant }: Selection) => sql`(
  WITH found AS MATERIALIZED (${runs})
  SELECT CASE WHEN count(*) <= ${MAX_NARROW_RUNS} AND coalesce(max(place), 0) < ${MAX_SCANNED_RUNS} THEN coalesce(array_agg(id::text), '{}') END
  FROM (
    SELECT * FROM (SELECT *, row_number() OVER (ROWS UNBOUNDED PRECEDING) AS place FROM found LIMIT ${MAX_SCANNED_RUNS}) r
    WHERE ${inTenant(tenant)} OR place = ${MAX_SCANNED_RUNS} LIMIT ${MAX_NARROW_RUNS + 1}
  ) kept
)`;

/** The runs of the first filter that is narrow, if any is. Neither the other filters nor the reach has been applied. */
export async function narrowIds(queries: Queries, selection: Selection): Promise<string[] | undefined> {
  const { filters, labels = [] } = selection;
  const probes = [
    ...(labels.length > 0 ? [withLabels(labels)] : []),
    ...filters.map((filter) => withValue(filter, selection)),
  ].map((runs) => idsIfFew(runs, selection));
  if (probes.length === 0) return undefined;
  const [row] = await queries.rows<{ ids: string[] | null }>(
    recurring(sql`SELECT coalesce(${join(probes)}) AS ids`),
  );
  return row?.ids ?? undefined;
}
