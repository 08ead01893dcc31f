/** Checks arguments, for the routes and the library alike. An error names the argument, and never repeats its value. */
import { validateSync } from 'class-validator';
import { InvalidArgumentError } from '../domain/errors.js';
import { isJsonObject } from '../domain/json.js';
import { EXPECTED, isName, UUID } from '../domain/values.js';
import { isPlainlyValid } from './plainly-valid.js';

/** A class of validated fields. `verify` holds the rules that span several of them. */
export interface Dto<Checked extends object = object> {
  new (): Checked;
  verify?(checked: NoInfer<Checked>): void;
}

type Normalizer = (value: never, path: string) => unknown;
const NORMALIZERS = Symbol('NORMALIZERS');

const normalizersOf = (target: object) =>
  (Reflect.getMetadata(NORMALIZERS, target) ?? []) as [string, Normalizer][];

/** Turns a valid value into its one spelling. class-transformer would do it, but drops `__proto__` keys and copies exact numbers. */
export function Normalize(normalize: Normalizer): PropertyDecorator {
  return (target, field) =>
    Reflect.defineMetadata(NORMALIZERS, [...normalizersOf(target), [field, normalize]], target);
}

const NULL_IS_ABSENT = Symbol('NULL_IS_ABSENT');

export function NullIsAbsent(): PropertyDecorator {
  return (target, field) => Reflect.defineMetadata(NULL_IS_ABSENT, true, target, field);
}

export function refusal(path: string, expected: string): InvalidArgumentError {
  return new InvalidArgumentError(`${path} must be ${expected}.`);
}

export function unknownField(
  key: string,
  known: string[],
  nameOf = (field: string) => field,
): InvalidArgumentError {
  const subject = /^\w{1,40}$/.test(key) ? nameOf(key) : 'One of the names sent';
  return new InvalidArgumentError(`${subject} is not known here. Known: ${known.join(', ') || 'none'}.`);
}

/** Checks an object of arguments. One that has been through here already passes at once. */
export function checked<Checked extends object>(
  dto: Dto<Checked>,
  input: unknown,
  nameOf = (field: string) => field,
): Checked {
  if (input instanceof dto) return input;
  if (!isJsonObject(input)) throw new InvalidArgumentError('The arguments must be a JSON object.');
  const result = new dto();
  const values = result as Record<string, unknown>;
  for (const [key, value] of Object.entries(input)) {
    if (value === undefined) continue;
    if (!Object.hasOwn(result, key)) throw unknownField(key, Object.keys(result), nameOf);
    if (value !== null || !Reflect.hasMetadata(NULL_IS_ABSENT, result, key)) values[key] = value;
  }

  const [invalid] = isPlainlyValid(result)
    ? []
    : validateSync(result, { forbidUnknownValues: false, stopAtFirstError: true });
  if (invalid) {
    const { property, constraints = {}, contexts = {} } = invalid;
    const [context] = Object.values(contexts) as { Refusal: new () => Error }[];
    if (context) throw new context.Refusal();
    const [message = ''] = Object.values(constraints);
    const expected = message.slice(message.indexOf(' must '));
    throw new InvalidArgumentError(
      `${nameOf(property)}${message.startsWith('each value') ? ': each item' : ''}${expected}.`,
    );
  }
  for (const [field, normalize] of normalizersOf(result))
    if (values[field] !== undefined) values[field] = normalize(values[field] as never, nameOf(field));
  dto.verify?.(result);
  return result;
}

export function declaredType(dto: Dto, field: string): unknown {
  return Reflect.getMetadata('design:type', dto.prototype as object, field);
}

/** Reads a number or a flag from a query string or the environment. What it cannot read stays text, and is then refused. */
export function fromText(type: unknown, text: string): unknown {
  if (type === String) return text;
  if (type === Boolean) return text === 'true' || text === 'false' ? text === 'true' : text;
  return /^\d{1,10}(\.\d{1,10})?$/.test(text) ? Number(text) : text;
}

export function checkedQuery<Checked extends object>(dto: Dto<Checked>, query: [string, string][]): Checked {
  const fields = Object.keys(new dto());
  const values: Record<string, unknown> = {};
  for (const [key, text] of query) {
    if (!fields.includes(key)) throw unknownField(key, fields);
    const type = declaredType(dto, key);
    if (type === Array) ((values[key] ??= []) as string[]).push(text);
    else if (key in values) throw new InvalidArgumentError(`${key} must be given once.`);
    else values[key] = fromText(type, text);
  }
  return checked(dto, values);
}

export function checkedName(value: unknown, path: string): string {
  if (!isName(value)) throw refusal(path, EXPECTED.name);
  return value;
}

export function checkedId(value: unknown, path: string): string {
  if (typeof value !== 'string' || !UUID.test(value)) throw refusal(path, 'a UUID');
  return value.toLowerCase();
}
