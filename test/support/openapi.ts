/** Reads the OpenAPI document as a client would: its operations, what they accept, and what they may answer. */
import Ajv from 'ajv';
import addFormats from 'ajv-formats';
import * as fc from 'fast-check';
import { ExactNumber } from '../../src/domain/json.js';

const ajv = addFormats(new Ajv({ keywords: ['example'] }));

/** The operations, with every reference written out. */
export function operationsOf({ paths, components }) {
  const inline = (node) =>
    JSON.parse(JSON.stringify(node), (_, value) =>
      value?.$ref ? inline(components.schemas[value.$ref.split('/').pop()]) : value,
    );
  return Object.entries(inline(paths)).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({
      ...operation,
      path,
      method: method.toUpperCase(),
      body: operation.requestBody?.content['application/json'],
    })),
  );
}

/** How a value departs from a schema, or undefined. */
export function mismatch(schema, value) {
  return ajv.validate(schema, value) ? undefined : ajv.errorsText();
}

/** How a response departs from its operation's documentation, or undefined. */
export function undocumented({ responses }, { status, headers, text, body }) {
  const documented = responses[status];
  if (!documented) return 'the status is not listed';
  if (!documented.content) return text === '' ? undefined : 'it has a body';
  const content = documented.content[headers.get('content-type')?.split(';')[0]];
  if (!content) return 'the media type is not listed';
  if (status >= 400 && !documented.description.includes(`\`${body.code}\``)) return 'the code is not listed';
  return mismatch(content.schema, body === undefined ? text : body);
}

const AWKWARD_TEXT = [
  '',
  ' ',
  '\0',
  '\ud800',
  '😀',
  'Ω:é',
  "'; --",
  '%',
  '\\',
  '"',
  '{a,b}',
  'NULL',
  '__proto__',
  'constructor',
  '\r\n',
  '😀'.repeat(255),
  'x'.repeat(256),
];
const AWKWARD_NUMBERS = ['-0', '-1', '0.5', '1.0', '2147483648', '9007199254740993', '1e400'].map(
  (text) => new ExactNumber(text),
);

const junk = fc.oneof(
  fc.constantFrom(
    null,
    true,
    'false',
    '1',
    '1e3',
    '0x10',
    [],
    {},
    [null],
    [[]],
    { toString: 1 },
    JSON.parse('{"__proto__":{"a":1}}'),
  ),
  fc.constantFrom(...AWKWARD_TEXT),
  fc.constantFrom(...AWKWARD_NUMBERS),
  fc.jsonValue({ maxDepth: 2, stringUnit: 'binary' }),
);
const mostly = (usual, rare) => fc.oneof({ arbitrary: usual, weight: 6 }, { arbitrary: rare, weight: 1 });

function strings({ format, pattern, minLength, maxLength }) {
  if (format === 'uuid') return fc.uuid();
  if (format === 'date-time')
    return fc
      .date({ noInvalidDate: true, min: new Date('0001-01-01'), max: new Date('9999-12-31') })
      .map((date) => date.toISOString());
  if (pattern) return fc.stringMatching(new RegExp(pattern));
  return mostly(
    fc.string({ unit: 'grapheme', minLength, maxLength: Math.min(maxLength ?? 20, 20) }),
    fc.constantFrom(...AWKWARD_TEXT),
  );
}

/** Values that mostly fit a schema. `known` holds, by field name, values that name something real. */
export function valuesOf(schema, known, field) {
  if (known[field]) return mostly(fc.constantFrom(...known[field]), valuesOf(schema, known));
  if (schema.nullable) return mostly(valuesOf({ ...schema, nullable: false }, known), fc.constant(null));
  if (schema.enum) return fc.constantFrom(...schema.enum);
  const { minimum: min, maximum: max, properties, additionalProperties: others, minItems = 0 } = schema;
  switch (schema.type) {
    case 'string':
      return strings(schema);
    case 'boolean':
      return fc.boolean();
    case 'integer':
      return fc.oneof(fc.constantFrom(min, min + 1, max), fc.integer({ min, max }));
    case 'number':
      return fc.oneof(fc.constantFrom(min, max), fc.double({ min, max, noNaN: true }));
    case 'array':
      return fc.array(valuesOf(schema.items, known), { minLength: minItems, maxLength: 2 });
    case 'object':
      if (!properties)
        return fc.dictionary(strings({}), others === true ? junk : valuesOf(others, known), { maxKeys: 2 });
      return fc.record(
        Object.fromEntries(
          Object.entries(properties).map(([key, property]) => {
            const values = valuesOf(property, known, key);
            return [key, schema.required?.includes(key) ? values : fc.oneof(fc.constant(undefined), values)];
          }),
        ),
      );
    default:
      return junk;
  }
}

/** The value with one part, at any depth, replaced, removed or added. */
export function spoiled(value) {
  if (typeof value !== 'object' || value === null || value instanceof ExactNumber) return junk;
  const withPart = (key) => (part) =>
    Array.isArray(value) ? value.toSpliced(Number(key), 1, part) : { ...value, [key]: part };
  const parts = Object.keys(value).map((key) =>
    mostly(spoiled(value[key]), fc.constant(undefined)).map(withPart(key)),
  );
  const whole = fc.oneof(junk, junk.map(withPart('unknown')));
  return parts.length > 0 ? mostly(fc.oneof(...parts), whole) : whole;
}
