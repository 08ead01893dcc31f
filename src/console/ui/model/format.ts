const COUNT = new Intl.NumberFormat('en');
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' });

export const count = (value: number): string => COUNT.format(value);
export const clock = (iso: string): string => CLOCK.format(new Date(iso));
export const moment = (iso: string): string => MOMENT.format(new Date(iso));
export const dollars = (value: number): string => `$${value.toFixed(value > 0 && value < 1 ? 4 : 2)}`;

/** The end of an id: the start of a UUIDv7 is a time, which neighbours share. */
export const shortId = (id: string): string => id.slice(-8);

/** Whole units, largest first: `2h 5m`. */
export function span(ms: number, units = 2): string {
  const s = Math.max(0, Math.floor(ms / 1000));
  const parts = [
    `${Math.floor(s / 86_400)}d`,
    `${Math.floor(s / 3_600) % 24}h`,
    `${Math.floor(s / 60) % 60}m`,
    `${s % 60}s`,
  ];
  const first = parts.findIndex((part) => !part.startsWith('0'));
  return first < 0 ? '0s' : parts.slice(first, first + units).join(' ');
}

export function duration(ms: number): string {
  if (ms < 1_000) return `${Math.round(ms)} ms`;
  return ms < 60_000 ? `${(ms / 1000).toFixed(1)} s` : span(ms);
}

export const msBetween = (from: string, to: string): number => Date.parse(to) - Date.parse(from);

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
