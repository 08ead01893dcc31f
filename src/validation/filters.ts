/** What the filters of lists share. A DTO's file cannot export these: the client's types would then need class-validator. */
import { isLabelFilter, parseInstant } from '../domain/values.js';
import { constraint, TIME } from './decorators.js';

export const IsLabelFilter = constraint('"name:value"', isLabelFilter, { type: 'string', pattern: ':' });
export const IsInstant = constraint(
  'an ISO 8601 date, or a time with its zone, such as 2027-01-31 or 2027-01-31T09:30:00Z',
  (value) => typeof value === 'string' && parseInstant(value) !== undefined,
  TIME,
);
export const toIso = (instant: string) => parseInstant(instant)?.toISOString();
