const COUNT = new Intl.NumberFormat('en');
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' });

export const count = (value: number): string => COUNT.format(value);
export const clock = (iso: string): string => CLOCK.format(new Date(iso));
export const moment = (iso: string): string => MOMENT.format(new Date(iso));

const inDollars = (digits: Intl.NumberFormatOptions) =>
  new Intl.NumberFormat('en', { style: 'currency', currency: 'USD', signDisplay: 'negative', ...digits });
const CENTS = inDollars({});
const PARTS_OF_CENTS = inDollars({ minimumFractionDigits: 4 });
const FIRST_DIGITS = inDollars({ maximumSignificantDigits: 2 });

/** Less than a dollar gets four decimals, and more where it takes more not to read as nothing. */
export function dollars(value: number): string {
  const size = Math.abs(value);
  if (size === 0 || Number(size.toFixed(4)) >= 1) return CENTS.format(value);
  return (size < 0.0001 ? FIRST_DIGITS : PARTS_OF_CENTS).format(value);
}

/** The end of an id: the start of a UUIDv7 is a time, which neighbours share. */
export const shortId = (id: string): string => id.slice(-8);

/** At most `chars` of it, and a mark where it was cut. */
export function clipped(text: string, chars: number): string {
  return text.length > chars ? `${text.slice(0, chars).toWellFormed()}…` : text;
}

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

/** It is rounded before its unit is chosen, so 999.6 ms reads `1.0 s`. */
export function duration(ms: number): string {
  const [whole, tenths] = [Math.max(0, Math.round(ms)), Math.round(ms / 100)];
  if (whole < 1_000) return `${whole} ms`;
  return tenths < 600 ? `${(tenths / 10).toFixed(1)} s` : span(tenths * 100);
}

export const msBetween = (from: string, to: string): number => Date.parse(to) - Date.parse(from);

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
