/** The schemas of calls and questions: each is checked when its pause opens, and then checks the answer. */
import type { Json, JsonObject } from '../../domain/json.js';
import { lockOf, type Edit } from '../rules/edits.js';
import { fieldRefusal } from '../rules/fields.js';
import { Budget } from './budget.js';
import { findMisfit } from './evaluate.js';
import { readQuestionSchema } from './question-schema.js';
import { readSchema } from './read-schema.js';
import type { Misfit } from './verdict.js';

/** Refuses a call's `input_schema` in which an enforced keyword is malformed. `argument` is where it stands in the request. */
export function assertInputSchema(schema: object, argument: string): void {
  readSchema(schema as JsonObject, argument);
}

/** Refuses a question's `schema` that is not a flat form, or whose defaults do not fit it. */
export function assertQuestionSchema(schema: object, argument: string): void {
  readQuestionSchema(schema as JsonObject, argument);
}

/**
 * Refuses the first edit that does not fit its call's `input_schema`, if that has one. Locked values are left out, so a
 * refusal tells nothing of the real ones. Pass all of an answer's edits at once, as they share one limit on the work.
 */
export function assertEditsFit(edits: (Edit & { call: { input_schema?: object | null } })[]): void {
  const budget = new Budget('decisions');
  for (const { call, params, argument } of edits) {
    if (!call.input_schema) continue;
    const schema = readSchema(call.input_schema as JsonObject, 'input_schema');
    refuse(findMisfit(schema, params, { budget, lock: lockOf(call), formats: 'loose' }), argument);
  }
}

/** Refuses a `value` that does not fit its question's `schema`, or that has a field which the question does not. */
export function assertValueFits(schema: object, value: unknown, argument = 'value'): void {
  const form = readQuestionSchema(schema as JsonObject, 'schema');
  refuse(findMisfit(form, value as Json, { budget: new Budget(argument), formats: 'strict' }), argument);
}

function refuse(misfit: Misfit | undefined, argument: string): void {
  if (misfit) throw fieldRefusal(argument, misfit.place.path, misfit.fault);
}
