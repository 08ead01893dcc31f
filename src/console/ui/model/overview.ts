/** What the Overview shows of the statistics, and the list that each figure leads to. */
import { PAUSE_OUTCOMES, PAUSED_STATUSES, TERMINAL_STATUSES } from 'runfeed/client';
import type { Figures, RunStatus, Stats, StatsGroup, StatsPeriod, UsageFigure } from 'runfeed/client';
import { count, dollars, duration } from './format.js';
import type { OverviewFilters } from './overview-filters.js';
import { links } from './route.js';
import { OUTCOME, STATUS, type Term } from './words.js';

/** The same runs, grouped in two ways. */
export interface Report {
  byTime: Stats;
  byAgent: Stats;
}

export interface Figure {
  /** Null where there is nothing to measure. */
  value: number | null;
  text: string;
  link: string;
}

export interface ChartData {
  title: string;
  /** Columns and lines run through time; bars rank the agents. Columns and bars stack their series. */
  shape: 'columns' | 'lines' | 'bars';
  heading: string;
  series: Term[];
  /** Each has a figure for each series. */
  rows: { label: string; figures: Figure[] }[];
  /** For the marks on its axis. */
  format: (value: number) => string;
  isWhole?: boolean;
  /** How far apart those marks are, where tens would not be round. */
  step?: number;
}

/** The runs behind a row. */
interface Slice extends Pick<Stats, 'from' | 'to'> {
  filters: OverviewFilters;
  figures: Figures | undefined;
}

interface Measure extends Term {
  of: (figures: Figures) => number | null;
  format: (value: number) => string;
  link: (slice: Slice) => string;
}

/** The run list leaves out its lower bound, and statistics hold theirs. */
const justBefore = (time: string) => new Date(Date.parse(time) - 1).toISOString();

const runsIn =
  (statuses: readonly RunStatus[] = []) =>
  ({ filters: { agent_name, owner_id, tenant_id, label }, from, to }: Slice) =>
    links.runs({
      status: statuses.join(),
      agent_name,
      owner_id,
      tenant_id,
      label,
      created_after: justBefore(from),
      created_before: to,
    });

/** The audit trail goes by when a pause ended, and knows no owner or label, so it is the nearest list rather than the same. */
const answersIn =
  (outcome?: string) =>
  ({ filters: { agent_name, tenant_id }, from, to }: Slice) =>
    links.audit({ outcome, agent_name, tenant_id, answered_after: justBefore(from), answered_before: to });

const having =
  (statuses: readonly RunStatus[]) =>
  ({ by_status }: Figures) =>
    statuses.reduce((sum, status) => sum + by_status[status], 0);

const PERCENT = new Intl.NumberFormat('en', { style: 'percent', maximumSignificantDigits: 2 });
const seconds = (value: number) => (value === 0 ? '0 s' : duration(value * 1000));

const ROUND_TIMES_S = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1_800, 3_600, 7_200, 21_600, 43_200, 86_400];

/** Four of these steps reach the longest time. */
function timeStep({ rows }: ChartData): number {
  const least = Math.max(...rows.flatMap(({ figures }) => figures.map(({ value }) => value ?? 0))) / 4;
  return ROUND_TIMES_S.find((step) => step >= least) ?? Math.ceil(least / 86_400) * 86_400;
}

const runs = (term: Term, statuses: readonly RunStatus[]): Measure => ({
  ...term,
  of: having(statuses),
  format: count,
  link: runsIn(statuses),
});
const usage = (term: Term, figure: UsageFigure, format = count): Measure => ({
  ...term,
  of: (figures) => Number(figures[figure]),
  format,
  link: runsIn(),
});
const answerTime = (term: Term, figure: 'answer_p50_s' | 'answer_p95_s'): Measure => ({
  ...term,
  of: (figures) => figures[figure],
  format: seconds,
  link: answersIn(),
});

const RUNS: Measure = {
  label: 'Runs',
  tone: 'info',
  of: (figures) => figures.runs,
  format: count,
  link: runsIn(),
};
const BY_STATUS = [
  runs(STATUS.success, ['success']),
  runs({ label: 'In progress', tone: 'info' }, ['running', 'queued']),
  runs({ label: 'Waiting', tone: 'warn' }, PAUSED_STATUSES),
  runs(STATUS.cancelled, ['cancelled']),
  runs(STATUS.error, ['error']),
];
/** Of the runs that have finished. */
const FAILURE_RATE: Measure = {
  label: 'Failure rate',
  tone: 'bad',
  of: (figures) =>
    having(TERMINAL_STATUSES)(figures) ? figures.by_status.error / having(TERMINAL_STATUSES)(figures) : null,
  format: (value) => PERCENT.format(value),
  link: runsIn(['error']),
};
const WAITING = runs({ label: 'Waiting for approval', tone: 'warn' }, ['waiting_approval']);
const USAGE = {
  cost_usd: usage({ label: 'Cost', tone: 'info' }, 'cost_usd', dollars),
  input_tokens: usage({ label: 'Tokens in', tone: 'info' }, 'input_tokens'),
  output_tokens: usage({ label: 'Tokens out', tone: 'good' }, 'output_tokens'),
};
const MEDIAN = answerTime({ label: 'Median answer', tone: 'info' }, 'answer_p50_s');
const SLOW = answerTime({ label: '95% answered within', tone: 'warn' }, 'answer_p95_s');

/** Without what the view rules hide. */
const shown = (total: Figures, ...figures: UsageFigure[]) =>
  figures.filter((figure) => figure in total).map((figure) => USAGE[figure]);

function figureOf({ of, format, link }: Measure, slice: Slice): Figure {
  const value = slice.figures ? of(slice.figures) : null;
  return { value, text: value === null ? '–' : format(value), link: link(slice) };
}

function ofTotal(
  { from, to, total }: Stats,
  filters: OverviewFilters,
  measures: Measure[],
): (Term & Figure)[] {
  return measures.map((measure) => ({
    label: measure.label,
    tone: measure.tone,
    ...figureOf(measure, { from, to, filters, figures: total }),
  }));
}

export function headlines({ byTime }: Report, filters: OverviewFilters): (Term & Figure)[] {
  const used = shown(byTime.total, 'cost_usd', 'input_tokens', 'output_tokens');
  return ofTotal(byTime, filters, [RUNS, FAILURE_RATE, WAITING, MEDIAN, SLOW, ...used]);
}

/** Those that some pause has had. */
export function outcomes({ byTime }: Report, filters: OverviewFilters): (Term & Figure)[] {
  const measures = PAUSE_OUTCOMES.map((outcome): Measure => ({
    ...OUTCOME[outcome],
    of: ({ by_outcome }) => by_outcome[outcome],
    format: count,
    link: answersIn(outcome),
  }));
  return ofTotal(byTime, filters, measures).filter(({ value }) => value);
}

const DAY = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric', timeZone: 'UTC' });

/** A period's name is already on the zone's clocks, so no zone is applied to it. */
function labelOf({ day, hour = '' }: StatsPeriod): string {
  const date = DAY.format(new Date(day ?? hour.slice(0, 10)));
  return day ? date : `${date}, ${hour.slice(11, 16)}`;
}

export function charts({ byTime, byAgent }: Report, filters: OverviewFilters): ChartData[] {
  const chart = (
    title: string,
    shape: ChartData['shape'],
    heading: string,
    measures: Measure[],
    slices: [string, Slice][],
  ): ChartData => ({
    title,
    shape,
    heading,
    series: measures.map(({ label, tone }) => ({ label, tone })),
    rows: slices.map(([label, slice]) => ({
      label,
      figures: measures.map((measure) => figureOf(measure, slice)),
    })),
    format: measures[0]?.format ?? count,
    isWhole: measures[0]?.format === count,
  });

  const groups = new Map(byTime.items.map((group) => [group.day ?? group.hour, group]));
  const periods = byTime.periods.map((period): [string, Slice] => [
    labelOf(period),
    { ...period, filters, figures: groups.get(period.day ?? period.hour) },
  ]);
  const overTime = (title: string, shape: ChartData['shape'], measures: Measure[]) =>
    chart(title, shape, byTime.periods[0]?.day ? 'Day' : 'Hour', measures, periods);

  function ranked(title: string, measures: Measure[]): ChartData {
    const sizeOf = (group: StatsGroup) => measures.reduce((sum, { of }) => sum + (of(group) ?? 0), 0);
    const agents = byAgent.items.filter(sizeOf).sort((one, other) => sizeOf(other) - sizeOf(one));
    const slices = agents.map(({ agent_name = '', ...figures }): [string, Slice] => [
      agent_name,
      { from: byAgent.from, to: byAgent.to, filters: { ...filters, agent_name }, figures },
    ]);
    return chart(title, 'bars', 'Agent', measures, slices);
  }

  const answers = overTime('Time to answer', 'lines', [MEDIAN, SLOW]);
  return [
    overTime('Runs by status', 'columns', BY_STATUS),
    overTime('Failure rate', 'lines', [FAILURE_RATE]),
    { ...answers, step: timeStep(answers) },
    ranked('Cost by agent', shown(byAgent.total, 'cost_usd')),
    ranked('Tokens by agent', shown(byAgent.total, 'input_tokens', 'output_tokens')),
    ranked('Waiting approvals by agent', [WAITING]),
  ].filter(({ series }) => series.length > 0);
}
