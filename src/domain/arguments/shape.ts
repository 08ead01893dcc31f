/** Turns a class whose fields carry rules into a check and a schema. */
import { registerDecorator, validateSync } from 'class-validator';
import { InvalidArgumentError } from '../errors.js';
import { isJsonObject } from '../json.js';
import type { Rule, Schema } from './rules.js';

/** A class of `@Field`s. `verify` holds the rules that span several of them. */
export interface Shape<Checked extends object = object> {
  new (): Checked & { verify?(): void };
}

interface FieldDocs {
  description?: string;
  example?: unknown;
}

export interface FieldSpec extends FieldDocs {
  rule: Rule;
  required: boolean;
  /** Replaces the usual error when the field is absent or null. */
  missing?: new () => Error;
}

const declared = new WeakMap<object, Map<string, FieldSpec>>();

export function fieldsOf(shape: object | null): Map<string, FieldSpec> {
  return shape === null
    ? new Map<string, FieldSpec>()
    : (declared.get(shape) ?? fieldsOf(Object.getPrototypeOf(shape) as object | null));
}

function declare(spec: FieldSpec): (prototype: object, key: string) => void {
  return ({ constructor }, key) => {
    declared.set(constructor, new Map(fieldsOf(constructor)).set(key, spec));
    const validate = (value: unknown) => (value === undefined ? !spec.required : spec.rule.accepts(value));
    registerDecorator({ target: constructor, propertyName: key, validator: { validate } });
  };
}

export const Field = (rule: Rule, docs?: FieldDocs & Pick<FieldSpec, 'missing'>) =>
  declare({ rule, required: true, ...docs });
export const OptionalField = (rule: Rule, docs?: FieldDocs) => declare({ rule, required: false, ...docs });

export function refuse(path: string, rule: Pick<Rule, 'expects'>): InvalidArgumentError {
  return new InvalidArgumentError(`${path} must be ${rule.expects}.`);
}

export function refuseUnknown(
  key: string,
  known: Iterable<string>,
  nameOf = (field: string) => field,
): InvalidArgumentError {
  const subject = /^\w{1,40}$/.test(key) ? nameOf(key) : 'One of the names sent';
  return new InvalidArgumentError(`${subject} is not known here. Known: ${[...known].join(', ') || 'none'}.`);
}

/** Checks one argument, and returns it in its one spelling. */
export function checkedValue<Value>(rule: Rule, value: Value, path: string): Value {
  if (!rule.accepts(value)) throw refuse(path, rule);
  return rule.normalize ? (rule.normalize(value as never, path) as Value) : value;
}

/** Checks an object of arguments. One that has been through here already passes at once. */
export function checked<Checked extends object>(
  shape: Shape<Checked>,
  input: unknown,
  nameOf = (field: string) => field,
): Checked {
  if (input instanceof shape) return input;
  if (!isJsonObject(input)) throw new InvalidArgumentError('The arguments must be a JSON object.');
  const fields = fieldsOf(shape);
  const result = new shape();
  const values = result as Record<string, unknown>;
  for (const [key, value] of Object.entries(input)) {
    if (value === undefined) continue;
    if (!fields.has(key)) throw refuseUnknown(key, fields.keys(), nameOf);
    values[key] = value;
  }

  const invalid = validateSync(result, { forbidUnknownValues: false })[0]?.property;
  for (const [key, { rule, missing }] of fields) {
    if (key === invalid)
      throw missing && (values[key] ?? null) === null ? new missing() : refuse(nameOf(key), rule);
  }
  for (const [key, { rule }] of fields) {
    if (rule.normalize && values[key] !== undefined)
      values[key] = rule.normalize(values[key] as never, nameOf(key));
  }
  result.verify?.();
  return result;
}

/** Reads a query string into the values that `checked` takes. */
export function fromQuery(shape: Shape, query: Iterable<[string, string]>): Record<string, unknown> {
  const fields = fieldsOf(shape);
  const values: Record<string, unknown> = {};
  for (const [key, text] of query) {
    const rule = fields.get(key)?.rule;
    if (!rule) throw refuseUnknown(key, fields.keys());
    if (rule.item) ((values[key] ??= []) as unknown[]).push(text);
    else if (key in values) throw new InvalidArgumentError(`${key} must be given once.`);
    else values[key] = rule.fromText ? rule.fromText(text) : text;
  }
  return values;
}

export function schemaOf(shape: Shape): Schema {
  const fields = [...fieldsOf(shape)];
  const required = fields.filter(([, spec]) => spec.required).map(([key]) => key);
  return {
    title: shape.name,
    type: 'object',
    additionalProperties: false,
    ...(required.length > 0 && { required }),
    properties: Object.fromEntries(
      fields.map(([key, { rule, description }]) => [key, { ...rule.schema, description }]),
    ),
  };
}

export function objectOf(shape: Shape): Rule {
  return {
    expects: 'an object',
    accepts: isJsonObject,
    schema: schemaOf(shape),
    normalize: (value: unknown, path) => checked(shape, value, (field) => `${path}.${field}`),
  };
}

export class NoArguments {
  declare readonly none?: never;
}
