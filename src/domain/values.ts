/** What single values may be. */
import { isJsonObject, JsonText } from './json.js';
import { LIMITS } from './limits.js';

export const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
export const PLAIN_ID = /^[A-Za-z0-9_.:-]{1,128}$/;
export const EVENT_TYPE = /^[A-Za-z][A-Za-z0-9_.:-]{0,63}$/;

/** Each completes "x must be ...". */
export const EXPECTED = {
  name: `a name: 1 to ${LIMITS.nameChars} characters, with no NUL or lone surrogate`,
  callId: `a string of 1 to ${LIMITS.callIdChars} characters`,
  eventType: 'a letter followed by at most 63 characters from A-Z, a-z, 0-9 and _ . : -',
  json: `plain JSON, nested at most ${LIMITS.jsonDepth} deep, with no NaN or Infinity`,
};

function isTextOf(maxChars: number, value: unknown): value is string {
  if (typeof value !== 'string' || value === '' || value.length > 2 * maxChars) return false;
  return value.length <= maxChars || Array.from(value).length <= maxChars;
}

export function isName(value: unknown): value is string {
  return isTextOf(LIMITS.nameChars, value) && value.isWellFormed() && !value.includes('\0');
}

export function isCallId(value: unknown): value is string {
  return isTextOf(LIMITS.callIdChars, value);
}

export function isReader(value: unknown): boolean {
  return typeof value === 'string' && isName(/^(?:user|group):(.*)$/s.exec(value)?.[1]);
}

function isPlainObject(value: unknown): value is Record<string, unknown> {
  return isJsonObject(value) && Object.prototype.toString.call(value) === '[object Object]';
}

export function isJson(value: unknown, depthLeft: number = LIMITS.jsonDepth): boolean {
  if (typeof value === 'number') return Number.isFinite(value);
  if (typeof value !== 'object')
    return typeof value === 'string' || typeof value === 'boolean' || typeof value === 'bigint';
  if (value === null || value instanceof JsonText) return true;
  if (depthLeft === 0) return false;
  if (Array.isArray(value)) return value.every((item) => isJson(item, depthLeft - 1));
  return (
    isPlainObject(value) &&
    Object.values(value).every((item) => item === undefined || isJson(item, depthLeft - 1))
  );
}

function isLabel([key, value]: [string, unknown]): boolean {
  return isName(key) && !key.includes(':') && (value === '' || isName(value));
}

export function areLabels(value: unknown): boolean {
  return (
    isPlainObject(value) && Object.keys(value).length <= LIMITS.labels && Object.entries(value).every(isLabel)
  );
}

/** Enough to remove every label of a run and set as many others. */
export function areLabelChanges(value: unknown): boolean {
  return (
    isPlainObject(value) &&
    Object.keys(value).length <= 2 * LIMITS.labels &&
    Object.entries(value).every(([key, label]) => isLabel([key, label === null ? '' : label]))
  );
}

export function splitLabel(filter: string): [string, string] {
  const colon = filter.indexOf(':');
  return [filter.slice(0, colon), filter.slice(colon + 1)];
}

export function isLabelFilter(value: unknown): boolean {
  return typeof value === 'string' && value.includes(':') && isLabel(splitLabel(value));
}

// A "+" that was not percent-encoded arrives as a space.
const INSTANT =
  /^([1-9]\d{3}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)(?:Z|([-+ ])(\d\d)(?::?(\d\d))?))?$/i;

export function parseInstant(given: string): Date | undefined {
  const [, day, time = '00:00', sign, hours = '00', minutes = '00'] = INSTANT.exec(given) ?? [];
  // Date rolls 30 February over into March.
  if (day === undefined || (new Date(day).toJSON() as string | null)?.slice(0, 10) !== day) return undefined;
  const date = new Date(`${day}T${time}${sign === '-' ? '-' : '+'}${hours}:${minutes}`);
  return date.getUTCFullYear() <= 9999 ? date : undefined;
}
