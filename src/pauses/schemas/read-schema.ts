/** Turns JSON Schema, of draft 4 to 2020-12, into the one form that is evaluated. It takes time in step with its size. */
import { InvalidArgumentError } from '../../domain/errors.js';
import { isJsonObject, type Json, type JsonObject } from '../../domain/json.js';
import { partOf, pathTo } from '../rules/fields.js';
import { isNumeric, TYPE_NAMES, type Numeric, type TypeName } from './values.js';

export type Schema = boolean | Rules;

export interface Rules {
  types?: TypeName[];
  const?: [Json];
  enum?: Json[];
  minimum?: Numeric;
  maximum?: Numeric;
  exclusiveMinimum?: Numeric;
  exclusiveMaximum?: Numeric;
  multipleOf?: Numeric;
  minLength?: number;
  maxLength?: number;
  format?: string;
  prefixItems?: Schema[];
  items?: Schema;
  minItems?: number;
  maxItems?: number;
  uniqueItems?: boolean;
  properties?: Map<string, Schema>;
  additionalProperties?: Schema;
  propertyNames?: Schema;
  required?: string[];
  minProperties?: number;
  maxProperties?: number;
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  not?: Schema;
  if?: Schema;
  then?: Schema;
  else?: Schema;
  ref?: Schema;
  /** The types of value that a keyword which is not enforced has a say on. */
  unenforced?: readonly TypeName[];
}

const UNENFORCED: [keyword: string, types: readonly TypeName[]][] = [
  ['pattern', ['string']],
  ['contains', ['array']],
  ['unevaluatedItems', ['array']],
  ['patternProperties', ['object']],
  ['unevaluatedProperties', ['object']],
  ['dependencies', ['object']],
  ['dependentRequired', ['object']],
  ['dependentSchemas', ['object']],
  ['$dynamicRef', TYPE_NAMES],
  ['$recursiveRef', TYPE_NAMES],
];
const COUNTS = ['minLength', 'maxLength', 'minItems', 'maxItems', 'minProperties', 'maxProperties'] as const;
const BOUNDS = [
  ['minimum', 'exclusiveMinimum'],
  ['maximum', 'exclusiveMaximum'],
] as const;

/** A part of a schema as it was sent, which can say where it stands. */
export class Source {
  constructor(
    readonly json: Json | undefined,
    private readonly key: string,
    private readonly holder?: Source,
  ) {}

  /** Null counts as absent. */
  get isGiven(): boolean {
    return this.json !== undefined && this.json !== null;
  }

  /** Below an `$id` of its own, a `$ref` does not start from the root. */
  get isEmbedded(): boolean {
    return !!this.holder && (typeof this.at('$id').json === 'string' || this.holder.isEmbedded);
  }

  at(key: string): Source {
    return new Source(partOf(this.json, key), key, this);
  }

  entries(): [string, Source][] {
    if (!isJsonObject(this.json)) this.refuse('must be an object');
    return Object.entries(this.json).flatMap(([key, json]) =>
      json === undefined ? [] : [[key, this.at(key)]],
    );
  }

  list(): Source[] {
    if (!Array.isArray(this.json)) this.refuse('must be a list');
    return this.json.map((json, at) => new Source(json, String(at), this));
  }

  text(): string {
    return typeof this.json === 'string' ? this.json : this.refuse('must be a string');
  }

  flag(): boolean {
    return typeof this.json === 'boolean' ? this.json : this.refuse('must be true or false');
  }

  number(): Numeric {
    return isNumeric(this.json) ? this.json : this.refuse('must be a number');
  }

  /** What `read` makes of a keyword, if it is given. */
  optional<Result>(keyword: string, read: (source: Source) => Result): Result | undefined {
    if (!isJsonObject(this.json) || this.json[keyword] === undefined) return undefined;
    const source = this.at(keyword);
    return source.isGiven ? read(source) : undefined;
  }

  refuse(fault: string): never {
    throw new InvalidArgumentError(`${this.path} ${fault}.`);
  }

  private get path(): string {
    return this.holder ? pathTo(this.holder.path, this.holder.json, this.key) : this.key;
  }
}

/** Throws, naming the place below `argument`, if an enforced keyword is malformed. Other keywords are ignored. */
export function readSchema(json: JsonObject, argument: string): Schema {
  const root = new Source(json, argument);
  if (!isJsonObject(json)) root.refuse('must be a JSON Schema object');
  const known = new Map<JsonObject, Rules>();
  // A queue and not recursion, as a chain of references can be longer than the stack is deep.
  const queue: [Source, Rules][] = [];

  function schemaAt(source: Source): Schema {
    if (typeof source.json === 'boolean') return source.json;
    if (!isJsonObject(source.json)) source.refuse('must be a schema: an object, true or false');
    let rules = known.get(source.json);
    if (!rules) {
      known.set(source.json, (rules = {}));
      queue.push([source, rules]);
    }
    return rules;
  }

  const schema = schemaAt(root);
  for (const [source, rules] of queue) {
    readAssertions(source, rules);
    readSubschemas(source, rules, schemaAt);
    source.optional('$ref', (ref) => {
      const target = targetOf(ref.text(), root);
      if (target && !source.isEmbedded) rules.ref = schemaAt(target);
      else rules.unenforced = TYPE_NAMES;
    });
  }
  return schema;
}

function readAssertions(source: Source, rules: Rules): void {
  source.optional('type', (type) => {
    const names = (Array.isArray(type.json) ? type.list() : [type]).map(
      (one) =>
        TYPE_NAMES.find((name) => name === one.json) ?? one.refuse(`must be one of ${TYPE_NAMES.join(', ')}`),
    );
    if (names.length === 0) type.refuse('must name a type');
    // OpenAPI 3.0 says it this way.
    if (source.at('nullable').json === true) names.push('null');
    rules.types = [...new Set(names)];
  });
  const constant = source.at('const').json;
  if (constant !== undefined) rules.const = [constant];
  source.optional('enum', (values) => (rules.enum = values.list().map(({ json }) => json ?? null)));
  source.optional('required', (names) => (rules.required = names.list().map((name) => name.text())));
  source.optional('format', (format) => (rules.format = format.text()));
  source.optional('uniqueItems', (unique) => (rules.uniqueItems = unique.flag()));
  source.optional('multipleOf', (step) => {
    if (Number((rules.multipleOf = step.number())) <= 0) step.refuse('must be more than 0');
  });
  for (const keyword of COUNTS)
    source.optional(keyword, (count) => {
      const number = (rules[keyword] = Number(count.number()));
      if (!Number.isInteger(number) || number < 0) count.refuse('must be a whole number, 0 or more');
    });
  for (const [inclusive, exclusive] of BOUNDS) {
    // In draft 4 the exclusive keyword is a flag on the other.
    const flag = source.at(exclusive).json;
    source.optional(inclusive, (bound) => (rules[flag === true ? exclusive : inclusive] = bound.number()));
    if (typeof flag !== 'boolean') source.optional(exclusive, (bound) => (rules[exclusive] = bound.number()));
  }
  for (const [keyword, types] of UNENFORCED)
    source.optional(keyword, () => (rules.unenforced = [...(rules.unenforced ?? []), ...types]));
}

function readSubschemas(source: Source, rules: Rules, schemaAt: (source: Source) => Schema): void {
  for (const keyword of ['allOf', 'anyOf', 'oneOf', 'prefixItems'] as const)
    source.optional(keyword, (list) => (rules[keyword] = list.list().map(schemaAt)));
  for (const keyword of ['not', 'if', 'then', 'else', 'propertyNames'] as const)
    source.optional(keyword, (one) => (rules[keyword] = schemaAt(one)));
  source.optional('items', (items) => {
    if (!Array.isArray(items.json)) rules.items = schemaAt(items);
    else {
      rules.prefixItems = items.list().map(schemaAt);
      rules.items = source.optional('additionalItems', schemaAt);
    }
  });
  source.optional('properties', (properties) => {
    rules.properties = new Map(properties.entries().map(([name, one]) => [name, schemaAt(one)]));
  });
  // Which properties are additional depends on the patterns, and those are never run.
  if (!source.at('patternProperties').isGiven)
    source.optional('additionalProperties', (rest) => (rules.additionalProperties = schemaAt(rest)));
}

/** Only a pointer to a schema within this one is followed. Nothing is fetched. */
function targetOf(ref: string, root: Source): Source | undefined {
  if (ref !== '#' && !ref.startsWith('#/')) return undefined;
  let target = root;
  for (const step of percentDecoded(ref).split('/').slice(1)) {
    target = target.at(step.replaceAll('~1', '/').replaceAll('~0', '~'));
    if (!target.isGiven) return undefined;
  }
  return isJsonObject(target.json) || typeof target.json === 'boolean' ? target : undefined;
}

function percentDecoded(ref: string): string {
  try {
    return decodeURIComponent(ref);
  } catch {
    // Generators put a property's name in a pointer as it is, "%" and all.
    return ref;
  }
}
