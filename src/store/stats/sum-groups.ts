import sql, { empty, raw } from 'sql-template-tag';
import type { Queries } from '../../database/database.js';
import { InvalidArgumentError, UnavailableError } from '../../domain/errors.js';
import { parseOwnJson, type ExactNumber } from '../../domain/json.js';
import { COUNTS } from '../../stats/rollup.entity.js';
import { ANSWER_TIME_BYTES, percentilesOf } from '../../stats/rules/answer-times.js';
import type { Range } from '../../stats/rules/calendar.js';
import { QUARTER_S } from '../../stats/rules/cover.js';
import { STATS_LIMITS } from '../../stats/rules/limits.js';
import { PAUSE_OUTCOMES, RUN_STATUSES, USAGE_FIGURES, type Figures, type UsageFigure } from '../../wire.js';
import type { Sources } from './sources.js';
import { figuresOf, instants, SUMS } from './sums.js';

type Counts = Record<(typeof COUNTS)[number], number>;

type Row = Counts &
  Record<UsageFigure | `total_${UsageFigure}`, string> & {
    period: number;
    agent: string | null;
    answer_times: Uint8Array | null;
    exceeded: Limit | null;
  };

export interface Grouping {
  periods: Range[];
  byAgent: boolean;
  /** Those that the caller may see. */
  usage: readonly UsageFigure[];
}

export interface Groups {
  /** `period` is an index into the grouping's. */
  groups: { period: number; agent: string | null; figures: Figures }[];
  total: Figures;
}

const EXCESSES = {
  groups: 'groups. Name fewer in group_by, or',
  countedRuns: 'runs that must be counted one by one. Ask for less:',
  judgedRuns: "runs that the application's access policy must be asked about. Ask for less:",
  rollups: 'stored sums. Ask for less:',
  answers: 'answers. Ask for less:',
};
type Limit = keyof typeof EXCESSES;

export function tooMany(limit: Limit): InvalidArgumentError {
  return new InvalidArgumentError(
    `The range holds more than ${STATS_LIMITS[limit].toLocaleString('en')} ${EXCESSES[limit]} bring from and to closer, or give an agent_name.`,
  );
}

function notSummed(): UnavailableError {
  const { countedRuns } = STATS_LIMITS;
  return new UnavailableError(
    `The range holds more than ${countedRuns.toLocaleString('en')} runs that are not summed: they are running, or began in a quarter of an hour that has not ended or has just changed. ` +
      `Above about ${Math.round(countedRuns / QUARTER_S)} new runs a second, this recurs for as long as the load lasts: end the range where an earlier quarter begins, or give an agent_name. ` +
      'After an upgrade, try again in a few minutes.',
  );
}

const USAGE = raw(
  USAGE_FIGURES.map(
    (figure) =>
      `trim_scale(${figure})::text AS ${figure}, trim_scale(sum(${figure}) OVER ())::text AS total_${figure}`,
  ).join(', '),
);

/** Each source is read only up to its limit, and a request past one is refused: no figure is ever of a part. */
export async function sumGroups(
  queries: Queries,
  { runs, rollups }: Sources,
  grouping: Grouping,
): Promise<Groups> {
  const { countedRuns, groups, answers } = STATS_LIMITS;
  const starts = instants(grouping.periods.map(({ from }) => from));
  const hasTooManyAnswers = sql`sum(length(answer_times)) OVER () > ${answers * ANSWER_TIME_BYTES}`;
  const rows = await queries.rows<Row>(sql`
    WITH counted AS MATERIALIZED (${runs} LIMIT ${countedRuns + 1})
    SELECT period, agent, ${raw(COUNTS.join(', '))}, ${USAGE}, CASE
        WHEN (SELECT count(*) FROM counted) > ${countedRuns} THEN 'countedRuns'
        WHEN count(*) OVER () > ${groups} THEN 'groups'
        WHEN sum(rollups) OVER () > ${STATS_LIMITS.rollups} THEN 'rollups'
        WHEN ${hasTooManyAnswers} THEN 'answers'
      END AS exceeded, CASE WHEN NOT ${hasTooManyAnswers} THEN answer_times END AS answer_times
    FROM (
      SELECT width_bucket(starts_at, ${starts}) - 1 AS period, ${raw(grouping.byAgent ? 'agent_name' : 'NULL::text')} AS agent,
        ${SUMS}, sum(is_rollup) AS rollups
      FROM (
        SELECT *, 0 AS is_rollup FROM (${figuresOf(sql`SELECT * FROM counted`)}) f
        ${rollups ? sql`UNION ALL (SELECT *, 1 FROM (${rollups}) f LIMIT ${STATS_LIMITS.rollups + 1})` : empty}
      ) f GROUP BY 1, 2 LIMIT ${groups + 1}
    ) grouped`);
  const exceeded = rows[0]?.exceeded;
  if (exceeded === 'countedRuns' && rollups) throw notSummed();
  if (exceeded) throw tooMany(exceeded);
  return toGroups(rows.sort(byTimeAndAgent), grouping.usage);
}

/** Here, because the database would move every group's times about to sort them. */
const byTimeAndAgent = (one: Row, other: Row) =>
  one.period - other.period || ((one.agent ?? '') < (other.agent ?? '') ? -1 : 1);

export function toGroups(rows: Row[], usage: readonly UsageFigure[]): Groups {
  const { each, all } = percentilesOf(rows.map((row) => row.answer_times));
  const sumOf = (column: keyof Counts) => rows.reduce((sum, row) => sum + row[column], 0);
  const totals = Object.fromEntries(COUNTS.map((column) => [column, sumOf(column)])) as Counts;
  return {
    groups: rows.map((row, at) => ({
      period: row.period,
      agent: row.agent,
      figures: Object.assign(
        toFigures(row, usage, (figure) => row[figure]),
        each[at],
      ),
    })),
    total: Object.assign(
      toFigures(totals, usage, (figure) => rows[0]?.[`total_${figure}`] ?? '0'),
      all,
    ),
  };
}

const STATUS_COLUMNS = RUN_STATUSES.map((status) => [status, `runs_${status}`] as const);
const OUTCOME_COLUMNS = PAUSE_OUTCOMES.map((outcome) => [outcome, `pauses_${outcome}`] as const);

/** All but the percentiles. */
function toFigures(
  counts: Counts,
  usage: readonly UsageFigure[],
  decimalOf: (figure: UsageFigure) => string,
): Figures {
  const figures = { runs: 0, by_status: {}, pauses: counts.pauses, by_outcome: {} } as Figures;
  for (const [status, column] of STATUS_COLUMNS) figures.runs += figures.by_status[status] = counts[column];
  for (const [outcome, column] of OUTCOME_COLUMNS) figures.by_outcome[outcome] = counts[column];
  for (const figure of usage) figures[figure] = parseOwnJson(decimalOf(figure)) as number | ExactNumber;
  return figures;
}
