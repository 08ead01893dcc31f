/** Days and hours in a time zone. Only this file knows of zones: the database is given instants. */
import { InvalidArgumentError } from '../../domain/errors.js';
import { parseInstant } from '../../domain/values.js';
import type { StatsQuery } from '../stats.dto.js';
import { STATS_LIMITS } from './limits.js';

const HOUR_MS = 3_600_000;
const DEFAULT_DAYS = 30;

/** In milliseconds since 1970. It holds `from`, and not `to`. */
export interface Range {
  from: number;
  to: number;
}

/** The part of a range that lies in one day or one hour. */
export interface Period extends Range {
  day?: string;
  hour?: string;
}

const zoned = (ms: number, zone: string) =>
  new Temporal.Instant(BigInt(ms) * 1_000_000n).toZonedDateTimeISO(zone);

/** The zone's name as the IANA database spells it, or undefined if there is none. */
export function zoneNamed(name: string): string | undefined {
  // Temporal would also take the zone out of a whole time.
  if (!/^[A-Za-z][\w+/-]{0,63}$/.test(name)) return undefined;
  try {
    return zoned(0, name).timeZoneId;
  } catch {
    return undefined;
  }
}

/** A date alone stands for the start of that day in the zone. */
function instantOf(text: string, zone: string): number {
  return /^\d{4}-\d\d-\d\d$/.test(text)
    ? Temporal.PlainDate.from(text).toZonedDateTime(zone).epochMilliseconds
    : Number(parseInstant(text));
}

/** The start of the day that is so many days from the one that holds `ms`. */
function startOfDay(ms: number, days: number, zone: string): number {
  return zoned(ms, zone).toPlainDate().add({ days }).toZonedDateTime(zone).epochMilliseconds;
}

/** The run list's own bounds narrow `from` and `to`, or stand in for them. By default it is today and the 29 days before. */
export function rangeOf(query: StatsQuery, zone: string, now: Date): Range {
  const { from, to, created_after: after, created_before: before } = query;
  const starts = [...(from ? [instantOf(from, zone)] : []), ...(after ? [Date.parse(after) + 1] : [])];
  const ends = [...(to ? [instantOf(to, zone)] : []), ...(before ? [Date.parse(before)] : [])];
  const end = ends.length > 0 ? Math.min(...ends) : startOfDay(now.getTime(), 1, zone);
  const start =
    starts.length > 0
      ? Math.max(...starts)
      : zoned(end, zone).subtract({ days: DEFAULT_DAYS }).epochMilliseconds;

  const first = after && start === starts.at(-1) ? 'created_after' : 'from';
  const last = before && end === ends.at(-1) ? 'created_before' : 'to';
  const endName = ends.length > 0 ? last : 'to, which is the end of today unless you give it';
  if (start >= end) throw new InvalidArgumentError(`${first} must be earlier than ${endName}.`);
  if (start < zoned(end, zone).subtract({ days: STATS_LIMITS.rangeDays }).epochMilliseconds)
    throw new InvalidArgumentError(
      `${first} must be at most ${STATS_LIMITS.rangeDays} days before ${endName}.`,
    );
  return { from: start, to: end };
}

function daysOf(range: Range, zone: string): Period[] {
  const days: Period[] = [];
  let date = zoned(range.from, zone).toPlainDate();
  for (let from = range.from; from < range.to;) {
    const day = date.toString();
    date = date.add({ days: 1 });
    const to = Math.min(date.toZonedDateTime(zone).epochMilliseconds, range.to);
    // A zone that crossed the date line has skipped a day.
    if (to <= from) continue;
    days.push({ day, from, to });
    from = to;
  }
  return days;
}

/** A change of offset also begins an hour, so one that the clocks repeat is two. Between changes it is arithmetic, which is faster. */
function hoursOf(range: Range, zone: string): Period[] {
  const hours: Period[] = [];
  for (let from = range.from; from < range.to;) {
    const start = zoned(from, zone);
    const { offset, offsetNanoseconds } = start;
    const end = Math.min(start.getTimeZoneTransition('next')?.epochMilliseconds ?? Infinity, range.to);
    const offsetMs = offsetNanoseconds / 1e6;
    while (from < end) {
      const onTheClock = Math.floor((from + offsetMs) / HOUR_MS) * HOUR_MS;
      const time = new Date(onTheClock).toISOString().slice(0, -'.000Z'.length);
      const to = Math.min(onTheClock + HOUR_MS - offsetMs, end);
      hours.push({ day: time.slice(0, time.indexOf('T')), hour: time + offset, from, to });
      from = to;
    }
  }
  return hours;
}

/** The whole range is one period unless it is grouped by time. */
export function periodsOf(range: Range, zone: string, groupBy: StatsQuery['group_by'] = []): Period[] {
  if (groupBy.includes('hour')) return hoursOf(range, zone);
  return groupBy.includes('day') ? daysOf(range, zone) : [range];
}
