/** The Overview's address: `days` up to today or the dates `from` and `through`, a time zone, and filters of the run list. */
import type { StatsQuery } from 'runfeed/client';
import { parseEdits, readFilters, type Filters } from './filters.js';

const DAY_MS = 86_400_000;
const DEFAULT_DAYS = '30';
/** A range of at most this many days is charted by the hour. */
const HOURLY_DAYS = 2;

export const RANGES = { '1': 'Today', '7': '7 days', '30': '30 days', '90': '90 days' };
const NAMES = [
  'days',
  'from',
  'through',
  'time_zone',
  'agent_name',
  'owner_id',
  'tenant_id',
  'label',
] as const;
export type OverviewFilters = Filters<(typeof NAMES)[number]>;

export const readOverviewFilters = (query: URLSearchParams): OverviewFilters => readFilters(query, NAMES);

export const zoneOf = ({ time_zone }: OverviewFilters): string =>
  time_zone ?? new Intl.DateTimeFormat().resolvedOptions().timeZone;

/** Which of `RANGES` it is, unless it has dates of its own. */
export function chosenRange({ days = DEFAULT_DAYS, from, through }: OverviewFilters): string | undefined {
  if (from ?? through) return undefined;
  return Object.hasOwn(RANGES, days) ? days : DEFAULT_DAYS;
}

/** What is no date stays as it is, for the server to refuse. */
function addDays(date: string, days: number): string {
  const moved = /^\d{4}-\d\d-\d\d$/.test(date) && new Date(Date.parse(date) + days * DAY_MS);
  return (moved && (moved.toJSON() as string | null)?.slice(0, 10)) || date;
}

function dateIn(timeZone: string, time: number): string {
  try {
    const format = new Intl.DateTimeFormat('en', {
      timeZone,
      year: 'numeric',
      month: '2-digit',
      day: '2-digit',
    });
    const parts = format.formatToParts(time);
    return ['year', 'month', 'day'].map((type) => parts.find((part) => part.type === type)?.value).join('-');
  } catch {
    // The server says what is wrong with the zone.
    return dateIn('UTC', time);
  }
}

/** The first day and the last. */
export function datesOf(filters: OverviewFilters, now: number): { from: string; through: string } {
  const { through = dateIn(zoneOf(filters), now) } = filters;
  return {
    from: filters.from ?? addDays(through, 1 - Number(chosenRange(filters) ?? DEFAULT_DAYS)),
    through,
  };
}

/** Dates that were not touched go on following today. */
export function withEdits(filters: OverviewFilters, edits: OverviewFilters, now: number): OverviewFilters {
  const dates = ('from' in edits || 'through' in edits) && { ...datesOf(filters, now), days: undefined };
  return { ...filters, ...dates, ...parseEdits(edits) };
}

export function toStatsQuery(
  filters: OverviewFilters,
  now: number,
): { query: StatsQuery; period: 'day' | 'hour' } {
  const { agent_name, owner_id, tenant_id, label } = filters;
  const { from, through } = datesOf(filters, now);
  const to = addDays(through, 1);
  return {
    query: {
      from,
      to,
      time_zone: zoneOf(filters),
      agent_name,
      owner_id,
      tenant_id,
      label: label ? [label] : undefined,
    },
    period: Date.parse(to) - Date.parse(from) <= HOURLY_DAYS * DAY_MS ? 'hour' : 'day',
  };
}
