/** Where a request's figures come from: rollups where they are up to date, and the runs themselves elsewhere. */
import sql, { join, raw, type Sql } from 'sql-template-tag';
import type { Queries } from '../../database/database.js';
import { inTenant } from '../../database/tenant-sql.js';
import type { Range } from '../../stats/rules/calendar.js';
import { blockAt, coverOf, QUARTER_S, type Cover } from '../../stats/rules/cover.js';
import { STATS_LIMITS } from '../../stats/rules/limits.js';
import { USAGE_FIGURES, type UsageFigure } from '../../wire.js';
import { INDEXED, type Selection } from '../reads/list-selection.js';
import { conditionsOf } from '../reads/select-runs.js';
import { allOf, readerKeys } from '../reads/sql-parts.js';
import { IS_EVENT } from '../rows/former-access.js';
import { blockOf, COUNTED_COLUMNS, FIGURE_COLUMNS, instants, USAGE_COLUMNS } from './sums.js';

/** No run is in both. */
export interface Sources {
  /** As `figuresOf` takes them. */
  runs: Sql;
  /** With the columns that `figuresOf` gives. */
  rollups?: Sql;
}

const within = (column: string, { from, to }: Range) => sql`
  ${raw(column)} >= to_timestamp(${from / 1000})::timestamptz(3) AND ${raw(column)} < to_timestamp(${to / 1000})::timestamptz(3)`;

const boundsOf = (ranges: Range[]) =>
  join([instants(ranges.map(({ from }) => from)), instants(ranges.map(({ to }) => to))]);

/** Rollups know a run's tenant and agent, and nothing else of it. */
export function suitsRollups({ reach, filters, labels = [] }: Selection): boolean {
  return !reach.readers && labels.length === 0 && filters.every(({ key }) => key === INDEXED.agent.key);
}

/**
 * Every run of the selection, or only those among `ids`.
 * @param membersOnly the figures that count only where the caller is more than a guest.
 */
export function fromRuns(
  selection: Selection,
  range: Range,
  membersOnly: UsageFigure[],
  ids?: string[],
): Sources {
  const { tenant, reach } = selection;
  const runs = ids
    ? sql`unnest(${ids}::uuid[]) known (id), LATERAL (SELECT * FROM runfeed.runs WHERE id = known.id OFFSET 0) r`
    : sql`runfeed.runs r`;
  const asReader =
    reach.readers &&
    sql`SELECT FROM runfeed.run_readers x WHERE x.run_id = r.id AND x.reader = ANY(${readerKeys(reach.readers)})`;
  const usage = USAGE_FIGURES.map((figure) =>
    asReader && membersOnly.includes(figure)
      ? sql`CASE WHEN EXISTS (${asReader} AND NOT x.is_guest OFFSET 0) THEN r.${raw(figure)} END AS ${raw(figure)}`
      : raw(`r.${figure}`),
  );
  const conditions = [
    inTenant(tenant),
    within('r.created_at', range),
    ...conditionsOf(selection),
    // With the run's tenant and time repeated, the planner can start from either table.
    asReader &&
      sql`EXISTS (${asReader} AND ${inTenant(tenant, 'x.tenant')} AND ${within('x.created_at', range)})`,
  ];
  return { runs: sql`SELECT ${COUNTED_COLUMNS}, ${join(usage)} FROM ${runs} WHERE ${allOf(conditions)}` };
}

/** For a selection that `suitsRollups`. They must be read in the same snapshot as this. */
export async function fromRollups(
  snapshot: Queries,
  selection: Selection,
  range: Range,
  periods: Range[],
): Promise<Sources> {
  const stale = await staleQuarters(snapshot, selection, range);
  const { rolledUp, counted }: Cover = stale ? coverOf(periods, stale) : { rolledUp: [], counted: [range] };
  const matches = allOf([inTenant(selection.tenant), ...conditionsOf(selection)]);
  const runs = sql`SELECT ${COUNTED_COLUMNS}, ${USAGE_COLUMNS} FROM runfeed.runs r WHERE ${matches}`;
  return {
    runs: sql`
      ${runs} AND r.status = 'running' AND ${within('r.created_at', range)}
      UNION ALL
      SELECT r.* FROM unnest(${boundsOf(counted)}) b (since, until),
        LATERAL (${runs} AND r.status <> 'running' AND r.created_at >= b.since AND r.created_at < b.until OFFSET 0) r`,
    rollups: sql`
      SELECT r.* FROM unnest(${rolledUp.map(({ spanS }) => spanS)}::integer[], ${boundsOf(rolledUp)}) b (span_s, since, until), LATERAL (
        SELECT tenant, agent_name, starts_at, ${FIGURE_COLUMNS} FROM runfeed.rollups r
        WHERE r.span_s = b.span_s AND ${matches} AND r.starts_at >= b.since AND r.starts_at < b.until OFFSET 0) r`,
  };
}

/** When each begins. Undefined if the sweep is so far behind that finding out is more work than counting. */
async function staleQuarters(
  snapshot: Queries,
  { tenant }: Selection,
  range: Range,
): Promise<number[] | undefined> {
  const quarters = { from: blockAt(range.from, QUARTER_S), to: range.to };
  const entries = sql`SELECT run_id FROM runfeed.activity a WHERE ${inTenant(tenant, 'a.tenant')} AND ${IS_EVENT}`;
  // The upper bound makes the planner take the range for a narrow one, whatever it knows of the table.
  const [found] = await snapshot.rows<{ starts: number[] | null }>(sql`
    WITH unseen AS MATERIALIZED (
      ${entries} AND position > (SELECT position FROM runfeed.rollup_cursor) AND position <= (SELECT position FROM runfeed.activity_head)
      UNION ALL ${entries} AND position IS NULL
      LIMIT ${STATS_LIMITS.countedRuns}
    )
    SELECT CASE WHEN (SELECT count(*) FROM unseen) < ${STATS_LIMITS.countedRuns} THEN ARRAY(
      SELECT date_part('epoch', starts_at) * 1000 FROM (
        SELECT s.starts_at FROM runfeed.stale_quarters s WHERE ${inTenant(tenant, 's.tenant')} AND ${within('s.starts_at', quarters)}
        UNION
        SELECT ${blockOf('r.created_at', QUARTER_S)} FROM (SELECT DISTINCT run_id FROM unseen) a,
          LATERAL (SELECT created_at FROM runfeed.runs WHERE id = a.run_id OFFSET 0) r
      ) stale
    ) END AS starts`);
  return found?.starts ?? undefined;
}
