/** What the Overview measures in the statistics, and the list that each figure leads to. */
import { PAUSE_OUTCOMES, PAUSED_STATUSES, TERMINAL_STATUSES } from 'runfeed/client';
import type { Figures, RunStatus, Stats, UsageFigure } from 'runfeed/client';
import { count, dollars, duration } from './format.js';
import type { OverviewFilters } from './overview-filters.js';
import { links } from './route.js';
import { OUTCOME, STATUS, WAITING, type Term } from './words.js';

/** The runs behind a row. */
export interface Slice extends Pick<Stats, 'from' | 'to'> {
  filters: OverviewFilters;
  figures: Figures | undefined;
}

export interface Measure extends Term {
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

export const RUNS: Measure = {
  label: 'Runs',
  tone: 'info',
  of: (figures) => figures.runs,
  format: count,
  link: runsIn(),
};
export const BY_STATUS = [
  runs(STATUS.success, ['success']),
  runs({ label: 'In progress', tone: 'info' }, ['running', 'queued']),
  runs(WAITING, PAUSED_STATUSES),
  runs(STATUS.cancelled, ['cancelled']),
  runs(STATUS.error, ['error']),
];
/** Of the runs that have finished. */
export const FAILURE_RATE: Measure = {
  label: 'Failure rate',
  tone: 'bad',
  of: (figures) =>
    having(TERMINAL_STATUSES)(figures) ? figures.by_status.error / having(TERMINAL_STATUSES)(figures) : null,
  format: (value) => PERCENT.format(value),
  link: runsIn(['error']),
};
export const WAITING_FOR_APPROVAL = runs({ label: 'Waiting for approval', tone: 'warn' }, [
  'waiting_approval',
]);
const USAGE = {
  cost_usd: usage({ label: 'Cost', tone: 'info' }, 'cost_usd', dollars),
  input_tokens: usage({ label: 'Tokens in', tone: 'info' }, 'input_tokens'),
  output_tokens: usage({ label: 'Tokens out', tone: 'good' }, 'output_tokens'),
};
export const MEDIAN = answerTime({ label: 'Median answer', tone: 'info' }, 'answer_p50_s');
export const P95 = answerTime({ label: '95% answered within', tone: 'warn' }, 'answer_p95_s');

export const BY_OUTCOME = PAUSE_OUTCOMES.map((outcome): Measure => ({
  ...OUTCOME[outcome],
  of: ({ by_outcome }) => by_outcome[outcome],
  format: count,
  link: answersIn(outcome),
}));

/** Those of these figures that no view rule hides. */
export const visibleUsage = (total: Figures, ...figures: UsageFigure[]) =>
  figures.filter((figure) => figure in total).map((figure) => USAGE[figure]);
