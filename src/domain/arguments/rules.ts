/** What a single argument may be. One rule serves the HTTP routes, the library and the OpenAPI document. */
import { ExactNumber, isJsonObject } from '../json.js';
import { LIMITS } from '../limits.js';

/** An OpenAPI 3.0 schema. */
export type Schema = Record<string, unknown>;

export interface Rule {
  /** Completes "x must be ...". */
  expects: string;
  accepts: (value: unknown) => boolean;
  schema: Schema;
  /** Reads the value from a query string or the environment. Text that it cannot read stays text, and is then refused. */
  fromText?: (text: string) => unknown;
  /** Turns an accepted value into its one spelling, checking any parts that have rules of their own. */
  normalize?: (value: never, path: string) => unknown;
  /** For a list: the rule of its items. */
  item?: Rule;
}

function isName(value: unknown): value is string {
  if (typeof value !== 'string' || value === '' || value.length > 2 * LIMITS.nameChars) return false;
  const fits = value.length <= LIMITS.nameChars || Array.from(value).length <= LIMITS.nameChars;
  return fits && value.isWellFormed() && !value.includes('\0');
}

export const name: Rule = {
  expects: 'a name: 1 to 255 characters, with no NUL or lone surrogate',
  accepts: isName,
  schema: { type: 'string', minLength: 1, maxLength: LIMITS.nameChars },
};

export function matching(pattern: RegExp, expects: string): Rule {
  return {
    expects,
    accepts: (value) => typeof value === 'string' && pattern.test(value),
    schema: { type: 'string', pattern: pattern.source },
  };
}

export const uuid: Rule = {
  ...matching(/^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i, 'a UUID'),
  schema: { type: 'string', format: 'uuid' },
  normalize: (value: string) => value.toLowerCase(),
};

export const id = matching(/^[A-Za-z0-9_.:-]{1,128}$/, '1 to 128 characters from A-Z, a-z, 0-9 and _ . : -');

export const eventType = matching(
  /^[A-Za-z][A-Za-z0-9_.:-]{0,63}$/,
  'a letter followed by at most 63 characters from A-Z, a-z, 0-9 and _ . : -',
);

export const reader: Rule = {
  expects: '"user:<subject>" or "group:<name>"',
  accepts: (value) => typeof value === 'string' && isName(/^(?:user|group):(.*)$/s.exec(value)?.[1]),
  schema: { type: 'string', pattern: '^(user|group):.' },
};

export const text: Rule = {
  expects: 'a string',
  accepts: (value) => typeof value === 'string',
  schema: { type: 'string' },
};

export function textUpTo(maxLength: number): Rule {
  return {
    expects: `a string of at most ${maxLength} characters`,
    accepts: (value) => typeof value === 'string' && value.length <= maxLength,
    schema: { type: 'string', maxLength },
  };
}

export const flag: Rule = {
  expects: 'true or false',
  accepts: (value) => typeof value === 'boolean',
  schema: { type: 'boolean' },
  fromText: (given) => (given === 'true' || given === 'false' ? given === 'true' : given),
};

export function integer(minimum: number, maximum: number): Rule {
  return {
    expects: `a whole number from ${minimum} to ${maximum}`,
    accepts: (value) =>
      typeof value === 'number' && Number.isInteger(value) && value >= minimum && value <= maximum,
    schema: { type: 'integer', minimum, maximum },
    fromText: (given) => (/^\d{1,10}$/.test(given) ? Number(given) : given),
  };
}

export function decimal(minimum: number, maximum: number): Rule {
  return {
    expects: `a number from ${minimum} to ${maximum}`,
    accepts: (value) => typeof value === 'number' && value >= minimum && value <= maximum,
    schema: { type: 'number', minimum, maximum },
    fromText: (given) => (/^\d{1,10}(\.\d{1,10})?$/.test(given) ? Number(given) : given),
  };
}

export const sequenceIndex = integer(0, LIMITS.sequenceIndex);
export const durationS = integer(1, LIMITS.durationS);

export function oneOf(values: readonly string[]): Rule {
  return {
    expects: `one of ${values.join(', ')}`,
    accepts: (value) => values.some((allowed) => allowed === value),
    schema: { type: 'string', enum: [...values] },
  };
}

export function nullable(rule: Rule): Rule {
  return {
    expects: `null or ${rule.expects}`,
    accepts: (value) => value === null || rule.accepts(value),
    schema: { ...rule.schema, nullable: true },
  };
}

export function listOf(item: Rule, minItems = 0, maxItems: number = LIMITS.listItems): Rule {
  return {
    expects: `a list of ${minItems} to ${maxItems} items, each ${item.expects}`,
    accepts: (value) =>
      Array.isArray(value) &&
      value.length >= minItems &&
      value.length <= maxItems &&
      Array.from(value).every(item.accepts),
    schema: { type: 'array', items: item.schema, minItems, maxItems },
    normalize: (values: never[], path) =>
      values.map((value, at) => (item.normalize ? item.normalize(value, `${path}[${at}]`) : value)),
    item,
  };
}

function isPlainObject(value: unknown): value is Record<string, unknown> {
  return isJsonObject(value) && Object.prototype.toString.call(value) === '[object Object]';
}

function isJson(value: unknown, depthLeft: number): boolean {
  if (typeof value === 'number') return Number.isFinite(value);
  if (typeof value !== 'object')
    return typeof value === 'string' || typeof value === 'boolean' || typeof value === 'bigint';
  if (value === null || value instanceof ExactNumber) return true;
  if (depthLeft === 0) return false;
  if (Array.isArray(value)) return value.every((item) => isJson(item, depthLeft - 1));
  return (
    isPlainObject(value) &&
    Object.values(value).every((item) => item === undefined || isJson(item, depthLeft - 1))
  );
}

export const json: Rule = {
  expects: `plain JSON, nested at most ${LIMITS.jsonDepth} deep`,
  accepts: (value) => isJson(value, LIMITS.jsonDepth),
  schema: {},
};

export const jsonObject: Rule = {
  expects: `an object of ${json.expects}`,
  accepts: (value) => isJsonObject(value) && json.accepts(value),
  schema: { type: 'object', additionalProperties: true },
};

function isLabel([key, value]: [string, unknown]): boolean {
  return isName(key) && !key.includes(':') && (value === '' || isName(value));
}

export const labels: Rule = {
  expects: `an object of at most ${LIMITS.labels} strings; names (without ":") and values have at most 255 characters, with no NUL or lone surrogate`,
  accepts: (value) =>
    isPlainObject(value) &&
    Object.keys(value).length <= LIMITS.labels &&
    Object.entries(value).every(isLabel),
  schema: {
    type: 'object',
    additionalProperties: { type: 'string', maxLength: LIMITS.nameChars },
    maxProperties: LIMITS.labels,
  },
};

export function splitLabel(filter: string): [string, string] {
  const colon = filter.indexOf(':');
  return [filter.slice(0, colon), filter.slice(colon + 1)];
}

export const labelFilter: Rule = {
  expects: '"name:value"',
  accepts: (value) => typeof value === 'string' && value.includes(':') && isLabel(splitLabel(value)),
  schema: { type: 'string', pattern: ':' },
};

// A "+" that was not percent-encoded arrives as a space.
const INSTANT =
  /^([1-9]\d{3}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)(?:Z|([-+ ])(\d\d)(?::?(\d\d))?))?$/i;

function parseInstant(given: string): Date | undefined {
  const [, day, time = '00:00', sign, hours = '00', minutes = '00'] = INSTANT.exec(given) ?? [];
  // Date rolls 30 February over into March.
  if (day === undefined || (new Date(day).toJSON() as string | null)?.slice(0, 10) !== day) return undefined;
  const date = new Date(`${day}T${time}${sign === '-' ? '-' : '+'}${hours}:${minutes}`);
  return date.getUTCFullYear() <= 9999 ? date : undefined;
}

export const instant: Rule = {
  expects: 'an ISO 8601 date, or a time with its zone, such as 2027-01-31 or 2027-01-31T09:30:00Z',
  accepts: (value) => typeof value === 'string' && parseInstant(value) !== undefined,
  schema: { type: 'string', format: 'date-time' },
  normalize: (value: string) => parseInstant(value)?.toISOString(),
};
