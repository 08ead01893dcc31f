/** JSON values as a schema sees them, numbers that a double cannot hold included. */
import { decimalValue, ExactNumber, isJsonObject, type Json } from '../../domain/json.js';
import type { Budget } from './budget.js';

export const TYPE_NAMES = ['string', 'number', 'integer', 'boolean', 'object', 'array', 'null'] as const;
export type TypeName = (typeof TYPE_NAMES)[number];
export type Numeric = number | bigint | ExactNumber;

export function isNumeric(value: unknown): value is Numeric {
  return typeof value === 'number' || typeof value === 'bigint' || value instanceof ExactNumber;
}

export function typeOf(value: Json | undefined): Exclude<TypeName, 'integer'> {
  if (typeof value === 'string') return 'string';
  if (typeof value === 'boolean') return 'boolean';
  if (isNumeric(value)) return 'number';
  return Array.isArray(value) ? 'array' : isJsonObject(value) ? 'object' : 'null';
}

function spellingOf(number: Numeric, budget: Budget): string {
  const text = String(number);
  budget.spendOn(text);
  const spelling = decimalValue(text);
  return spelling === '-0' ? '0' : spelling;
}

export function isInteger(number: Numeric, budget: Budget): boolean {
  if (typeof number === 'number') return Number.isInteger(number);
  const [digits = '', places = '1'] = spellingOf(number, budget).replace('-', '').split('e');
  return Number(places) >= digits.length;
}

/** Negative, zero or positive. Undefined for different numbers that are too close for a double to tell apart. */
export function compare(one: Numeric, other: Numeric, budget: Budget): number | undefined {
  if (typeof one === 'number' && typeof other === 'number') return one - other;
  if (spellingOf(one, budget) === spellingOf(other, budget)) return 0;
  return Number(one) - Number(other) || undefined;
}

/** The same text for equal values, so that they are found by a lookup or a sort, and not by comparing every pair. */
export function fingerprint(value: Json | undefined, budget: Budget): string {
  let text: string;
  if (isNumeric(value)) return spellingOf(value, budget);
  if (Array.isArray(value)) text = `[${value.map((item) => fingerprint(item, budget)).join()}]`;
  else if (isJsonObject(value)) {
    const members = Object.keys(value).map(
      (key) => `${JSON.stringify(key)}:${fingerprint(value[key], budget)}`,
    );
    text = `{${members.sort().join()}}`;
  } else text = JSON.stringify(value ?? null);
  budget.spendOn(text);
  return text;
}
