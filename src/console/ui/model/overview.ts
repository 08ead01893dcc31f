/** The Overview's headlines and charts. */
import type { Stats, StatsGroup, StatsPeriod } from 'runfeed/client';
import { count } from './format.js';
import type { OverviewFilters } from './overview-filters.js';
import {
  BY_OUTCOME,
  BY_STATUS,
  FAILURE_RATE,
  MEDIAN,
  P95,
  RUNS,
  visibleUsage,
  WAITING_FOR_APPROVAL,
  type Measure,
  type Slice,
} from './overview-measures.js';
import type { Term } from './words.js';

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

const ROUND_TIMES_S = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1_800, 3_600, 7_200, 21_600, 43_200, 86_400];

/** Four of these steps reach the longest time. */
function timeStep({ rows }: ChartData): number {
  const least = Math.max(...rows.flatMap(({ figures }) => figures.map(({ value }) => value ?? 0))) / 4;
  return ROUND_TIMES_S.find((step) => step >= least) ?? Math.ceil(least / 86_400) * 86_400;
}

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
  const used = visibleUsage(byTime.total, 'cost_usd', 'input_tokens', 'output_tokens');
  return ofTotal(byTime, filters, [RUNS, FAILURE_RATE, WAITING_FOR_APPROVAL, MEDIAN, P95, ...used]);
}

/** Those that some pause has had. */
export function outcomes({ byTime }: Report, filters: OverviewFilters): (Term & Figure)[] {
  return ofTotal(byTime, filters, BY_OUTCOME).filter(({ value }) => value);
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

  const answers = overTime('Time to answer', 'lines', [MEDIAN, P95]);
  return [
    overTime('Runs by status', 'columns', BY_STATUS),
    overTime('Failure rate', 'lines', [FAILURE_RATE]),
    { ...answers, step: timeStep(answers) },
    ranked('Cost by agent', visibleUsage(byAgent.total, 'cost_usd')),
    ranked('Tokens by agent', visibleUsage(byAgent.total, 'input_tokens', 'output_tokens')),
    ranked('Waiting approvals by agent', [WAITING_FOR_APPROVAL]),
  ].filter(({ series }) => series.length > 0);
}
