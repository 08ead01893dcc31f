/** The keywords that look at one value and hold no schema. */
import { validate } from '@cfworker/json-schema';
import type { Budget } from './budget.js';
import type { Rules } from './read-schema.js';
import { compare, isInteger, typeOf, type Numeric, type TypeName } from './values.js';
import { every, type Misfit, type Place, type Verdict } from './verdict.js';

const STEPS_PER_DIVISION = 20;

const TYPE_WORDS: Record<TypeName, string> = {
  string: 'text',
  number: 'a number',
  integer: 'a whole number',
  boolean: 'true or false',
  object: 'an object',
  array: 'a list',
  null: 'null',
};

const BOUNDS = [
  ['minimum', 'at least', (order: number) => order >= 0],
  ['maximum', 'at most', (order: number) => order <= 0],
  ['exclusiveMinimum', 'more than', (order: number) => order > 0],
  ['exclusiveMaximum', 'less than', (order: number) => order < 0],
] as const;

export function wrongType(place: Place, types: TypeName[]): Misfit {
  return { place, types, fault: `must be ${types.map((type) => TYPE_WORDS[type]).join(' or ')}` };
}

export function checkType({ types }: Rules, place: Place, budget: Budget): Verdict {
  const type = typeOf(place.value);
  if (!types || types.includes(type)) return 'fits';
  const isWhole = type === 'number' && types.includes('integer') && isInteger(place.value as Numeric, budget);
  return isWhole ? 'fits' : wrongType(place, types);
}

export function checkNumber(rules: Rules, place: Place, budget: Budget): Verdict {
  const [number, step] = [place.value as Numeric, rules.multipleOf];
  const bounded = every(BOUNDS, ([keyword, words, holds]) => {
    const bound = rules[keyword];
    if (bound === undefined) return 'fits';
    const order = compare(number, bound, budget);
    if (order === undefined) return 'unknown';
    return holds(order) ? 'fits' : { place, fault: `must be ${words} ${String(bound).slice(0, 40)}` };
  });
  if (bounded !== 'fits' || step === undefined) return bounded;
  if (typeof number !== 'number' || typeof step !== 'number') return 'unknown';
  budget.spend(STEPS_PER_DIVISION);
  // The library divides in decimal, where 19.99 is a multiple of 0.01.
  return validate(number, { multipleOf: step }).valid
    ? 'fits'
    : { place, fault: `must be a multiple of ${step}` };
}

export function checkLength({ minLength, maxLength }: Rules, place: Place, budget: Budget): Verdict {
  if (minLength === undefined && maxLength === undefined) return 'fits';
  budget.spendOn(place.value as string);
  return checkCount(place, Array.from(place.value as string).length, 'character', minLength, maxLength);
}

export function checkCount(place: Place, count: number, unit: string, min = 0, max = Infinity): Verdict {
  if (count >= min && count <= max) return 'fits';
  const [words, limit] = count < min ? ['at least', min] : ['at most', max];
  return { place, fault: `must have ${words} ${limit} ${unit}${limit === 1 ? '' : 's'}` };
}
