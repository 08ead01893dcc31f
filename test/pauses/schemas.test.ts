import { toJsonSchema } from '@langchain/core/utils/json_schema';
import { asSchema } from 'ai';
import { Ajv2020 } from 'ajv/dist/2020.js';
import * as fc from 'fast-check';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import { InvalidArgumentError } from '../../src/domain/errors.js';
import { parseJson } from '../../src/domain/json.js';
import {
  assertEditsFit,
  assertInputSchema,
  assertQuestionSchema,
  assertValueFits,
} from '../../src/pauses/schemas/index.js';

function refusalOf(work) {
  try {
    work();
    return undefined;
  } catch (error) {
    if (error instanceof InvalidArgumentError) return error.message;
    throw error;
  }
}

const edit = (input_schema, params, call = { params: {} }) =>
  refusalOf(() => {
    assertInputSchema(input_schema, 'input_schema');
    assertEditsFit([{ call: { ...call, input_schema }, params, argument: 'params' }]);
  });
const object = (properties, more) => ({ type: 'object', properties, ...more });

describe('an edit', () => {
  const order = (z) => {
    const address = z.object({ city: z.string().min(2) });
    const part = z.object({ sku: z.string(), parts: z.array(z.lazy(() => part)) });
    return z.object({
      amount: z.number().positive().multipleOf(0.01),
      to: z.string().email(),
      note: z.string().max(5).nullable(),
      from: address,
      back: address,
      part,
      pay: z.discriminatedUnion('by', [
        z.object({ last4: z.string().regex(/^\d{4}$/), by: z.literal('card') }),
        z.object({ days: z.number().int(), by: z.literal('invoice') }),
      ]),
    });
  };
  const ORDER = {
    amount: 19.99,
    to: 'zoë@example.com',
    note: null,
    from: { city: 'Oslo' },
    back: { city: 'Rome' },
    part: { sku: 'a', parts: [{ sku: 'b', parts: [] }] },
    pay: { days: 30, by: 'invoice' },
  };

  test.each([
    ...['draft-2020-12', 'draft-7', 'draft-4', 'openapi-3.0'].map((target) => [
      `zod, for ${target}`,
      () => z.toJSONSchema(order(z), { target, reused: 'ref' }),
    ]),
    ['the AI SDK', () => asSchema(order(z)).jsonSchema],
    ['LangChain', () => toJsonSchema(order(z))],
    ['LangChain, from zod 3', () => toJsonSchema(order(z3))],
  ])('is checked against a schema from %s', async (_, emit) => {
    const schema = JSON.parse(JSON.stringify(await emit()));
    expect(edit(schema, ORDER)).toBeUndefined();
    for (const [change, misfit] of [
      [{ amount: 'lots' }, 'amount must be a number'],
      [{ amount: 0 }, 'amount must be more than 0'],
      [{ amount: 1.001 }, 'amount must be a multiple of 0.01'],
      [{ to: 'nobody' }, 'to must be an e-mail address'],
      [{ note: 'too long' }, 'note must have at most 5 characters'],
      [{ note: 1 }, 'note must be text or null'],
      [{ back: {} }, 'back.city is required'],
      [{ part: { sku: 'a', parts: [{ sku: 1, parts: [] }] } }, 'part.parts[0].sku must be text'],
      [{ pay: { days: 1.5, by: 'invoice' } }, 'pay.days must be a whole number'],
    ])
      expect(edit(schema, { ...ORDER, ...change })).toBe(`In params, the field ${misfit}.`);
  });

  test('is not checked where it is locked, shown or not', () => {
    const schema = object(
      {
        to: { type: 'string', format: 'email' },
        token: { type: 'string' },
        cc: { uniqueItems: true },
        amount: { type: 'number' },
      },
      { required: ['to', 'token'], additionalProperties: false },
    );
    const call = {
      params: { to: '<EMAIL>', cc: ['*', '*'], shown_only: 1, amount: 1 },
      execution_params: { to: 'not even an address', cc: ['a', 'b'], token: 't', amount: 1 },
    };
    expect(edit(schema, { ...call.params, amount: 2 }, call)).toBeUndefined();
    expect(edit(schema, { ...call.params, amount: '2' }, call)).toMatch(/field amount must be a number/);
  });

  test.each([
    [{ not: { pattern: '^a' } }, 'b'],
    [{ oneOf: [{ pattern: '^a' }, { pattern: '^b' }] }, 'b'],
    [{ if: { pattern: '^a' }, then: false }, 'b'],
    [{ patternProperties: { '^a': true }, additionalProperties: false }, { a: 1 }],
    [{ not: { $ref: 'other.json' } }, 1],
    [{ not: { format: 'ipv4' } }, 'b'],
    [
      { $defs: { a: false }, items: { $id: 'inner', $defs: { a: true }, items: { $ref: '#/$defs/a' } } },
      [[1]],
    ],
  ])('does not fail for what is not enforced in %j', (schema, value) => {
    expect(edit(schema, value)).toBeUndefined();
  });

  test('may have fields named like those of every object', () => {
    const schema = parseJson(
      '{"properties":{"__proto__":{"type":"number"}},"required":["constructor"],"additionalProperties":{"type":"string"}}',
    );
    expect(edit(schema, parseJson('{"__proto__":1,"constructor":"a"}'))).toBeUndefined();
    expect(edit(schema, parseJson('{"__proto__":"a"}'))).toMatch(/field __proto__ must be a number/);
    expect(edit(schema, {})).toMatch(/field constructor is required/);
    expect(edit(schema, { toString: 1 })).toMatch(/field toString must be text/);
    expect(edit({ not: { $ref: '#/__proto__' } }, 1)).toBeUndefined();
  });

  test.each([
    ['{"type":"integer","maximum":9223372036854775807}', '9223372036854775807', true],
    ['{"type":"integer"}', '9007199254740993.5', false],
    ['{"maximum":100}', '1e999', false],
    ['{"enum":[9007199254740993]}', '9007199254740993.0', true],
    ['{"enum":[9007199254740993]}', '9007199254740992', false],
    ['{"type":"integer","const":0}', '-0', true],
  ])('keeps its long numbers exact: %s and %s', (schema, value, fits) => {
    expect(edit(parseJson(schema), parseJson(value)) === undefined).toBe(fits);
  });

  test('is checked against references that loop or fan out, and long lists that must be unique', () => {
    const twice = (at) => ({ allOf: [{ $ref: `#/$defs/${at + 1}` }, { $ref: `#/$defs/${at + 1}` }] });
    const $defs = { ...Array.from({ length: 100 }, (_, at) => twice(at)), 100: { type: 'number' } };
    expect(edit({ $defs, $ref: '#/$defs/0' }, 1)).toBeUndefined();
    expect(edit({ $defs, $ref: '#/$defs/0' }, 'a')).toBe('params must be a number.');
    expect(edit({ $ref: '#' }, 1)).toBeUndefined();
    expect(edit({ pattern: '^(a+)+$' }, `${'a'.repeat(100)}!`)).toBeUndefined();
    const list = Array.from({ length: 50_000 }, (_, id) => ({ id }));
    expect(edit({ uniqueItems: true }, [...list, { id: 7 }])).toBe('params must not repeat an item.');
  });

  test('is refused past the limits on the work', () => {
    const wide = { items: { allOf: Array(1_000).fill({ type: 'number' }) } };
    expect(edit(wide, Array(100_000).fill(1))).toMatch(/takes over 200000 steps/);
    const $defs = { ...Array.from({ length: 10_000 }, (_, at) => ({ $ref: `#/$defs/${at + 1}` })) };
    expect(edit({ $defs, $ref: '#/$defs/0' }, 1)).toMatch(/over 400 subschemas deep/);
  });

  test.each([
    [object({ 'a b': { type: 'float' } }), 'input_schema.properties["a b"].type must be one of'],
    [{ anyOf: [{}, 1] }, 'input_schema.anyOf[1] must be a schema'],
    [
      { $ref: '#/$defs/a', $defs: { a: { minLength: -1 } } },
      'input_schema["$defs"].a.minLength must be a whole',
    ],
    [{ required: 'a' }, 'input_schema.required must be a list'],
    [{ multipleOf: 0 }, 'input_schema.multipleOf must be more than 0'],
  ])('cannot be asked for with the malformed schema %j', (schema, message) => {
    expect(refusalOf(() => assertInputSchema(schema, 'input_schema'))).toContain(message);
  });
});

describe('generated schemas and values', () => {
  const key = fc.constantFrom('a', 'b', 'ab');
  const count = fc.nat(2);
  const few = (item, minLength = 0) => fc.array(item, { minLength, maxLength: 3 });
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(null, true, 0, 1, 2, 1.5, -1, '', 'a', 'ab', 'b', '😀'),
      few(tie('value')),
      fc.dictionary(key, tie('value'), { noNullPrototype: true }),
    ),
  }));
  const schemas = (unenforced) =>
    fc.letrec((tie) => {
      const schema = tie('schema');
      const keyword = (names, arbitrary) =>
        fc.tuple(fc.constantFrom(...names), arbitrary).map(([name, held]) => ({ [name]: held }));
      const leaf = fc.oneof(
        keyword(
          ['type'],
          fc.constantFrom('string', 'number', 'integer', 'object', 'array', ['null', 'boolean']),
        ),
        keyword(['const'], value),
        keyword(['enum'], few(value, 1)),
        keyword(
          ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'minLength', 'maxLength'],
          count,
        ),
        keyword(['minItems', 'maxItems', 'minProperties', 'maxProperties'], count),
        keyword(['required'], fc.uniqueArray(key)),
        fc.constantFrom({ uniqueItems: true }, { multipleOf: 2 }, ...unenforced),
      );
      const nested = fc.oneof(
        keyword(['not', 'items', 'additionalProperties', 'propertyNames'], schema),
        keyword(['allOf', 'anyOf', 'oneOf', 'prefixItems'], few(schema, 1)),
        keyword(['properties'], fc.dictionary(key, schema, { noNullPrototype: true })),
        fc.record({ if: schema, then: schema, else: schema }, { noNullPrototype: true }),
        fc.constant({ items: { $ref: '#' } }),
      );
      const root = few(fc.oneof(leaf, nested), 1).map((parts) => Object.assign({}, ...parts));
      return { root, schema: fc.oneof({ maxDepth: 2 }, leaf, fc.boolean(), root) };
    }).root;
  const ajv = new Ajv2020({ strict: false, validateSchema: false, code: { optimize: false } });
  const holds = (unenforced, check) =>
    fc.assert(
      fc.property(schemas(unenforced), fc.array(value, { minLength: 10 }), (schema, values) => {
        const fits = ajv.compile(schema);
        for (const one of values) check(schema, one, fits(one));
      }),
      { seed: 17, numRuns: 300 },
    );

  test('get the verdict that Ajv gives, when every keyword is enforced', async () => {
    await holds([], (schema, one, fits) => expect(edit(schema, one) === undefined).toBe(fits));
  });

  test('are never refused if Ajv takes them, whatever is locked or not enforced', async () => {
    const masked = (one) =>
      typeof one === 'string'
        ? '<TEXT>'
        : Array.isArray(one)
          ? one.map(masked)
          : one?.a
            ? { ...one, a: undefined, c: 1 }
            : one;
    await holds(
      [
        { pattern: '^a' },
        { patternProperties: { '^a': { type: 'number' } } },
        { dependentRequired: { a: ['b'] } },
      ],
      (schema, one, fits) => {
        if (!fits) return;
        expect(edit(schema, one)).toBeUndefined();
        const params = JSON.parse(JSON.stringify(masked(one)));
        expect(edit(schema, params, { params, execution_params: one })).toBeUndefined();
      },
    );
  });
});

describe('a question', () => {
  const titled = [
    { const: 'r', title: 'Red' },
    { const: 'g', title: 'Green' },
  ];
  const FORM = object(
    {
      name: { type: 'string', title: 'Name', minLength: 2, pattern: '^[A-Z]' },
      seats: { type: 'integer', minimum: 1, default: 2 },
      agreed: { type: 'boolean' },
      day: { type: 'string', format: 'date' },
      'starts at': { type: 'string', format: 'date-time' },
      size: { type: 'string', enum: ['s', 'm'], enumNames: ['Small', 'Medium'] },
      colour: { type: 'string', oneOf: titled },
      colours: { type: 'array', items: { anyOf: titled }, minItems: 1, default: ['r'] },
    },
    { required: ['name'] },
  );
  const answer = (value, schema = FORM) => refusalOf(() => assertValueFits(schema, value));

  test('takes a value that fits, and a flat schema from zod', () => {
    expect(
      answer({ name: 'al', seats: 1, day: '2028-02-29', colour: 'g', colours: ['g', 'r'] }),
    ).toBeUndefined();
    const schema = z.toJSONSchema(
      z.object({ to: z.email(), n: z.int().positive(), of: z.array(z.enum(['a'])) }),
    );
    expect(answer({ to: 'a@example.com', n: 1, of: ['a'] }, schema)).toBeUndefined();
    expect(answer('yes')).toBe('value must be an object.');
  });

  test.each([
    [{ name: undefined }, 'name is required'],
    [{ seats: 0 }, 'seats must be at least 1'],
    [{ agreed: 'yes' }, 'agreed must be true or false'],
    [{ day: '2027-02-29' }, 'day must be a date'],
    [{ 'starts at': '2027-02-01T10:00:00' }, '["starts at"] must be a date and time with its offset'],
    [{ colour: 'Red' }, 'colour must be one of the values'],
    [{ colours: ['r', 'b'] }, 'colours[1] must be one of the values'],
    [{ colours: ['r', 'r'] }, 'colours must not repeat'],
    [{ constructor: 1 }, 'constructor is not allowed'],
  ])('refuses %j', (change, misfit) => {
    expect(answer({ name: 'Al', ...change })).toContain(`In value, the field ${misfit}`);
  });

  test.each([
    [{ type: 'string' }, 'schema.type must be "object"'],
    [object({ a: object({}) }), 'schema.properties.a.type must be string, number'],
    [object({ a: { type: 'string', $ref: '#' } }), 'schema.properties.a["$ref"] is not a keyword'],
    [object({ a: { type: 'string', format: 'regex' } }), 'schema.properties.a.format must be one of'],
    [object({ a: { type: 'string', title: {} } }), 'schema.properties.a.title must be a string'],
    [object({ a: { type: 'string', enum: [] } }), 'schema.properties.a.enum must have 1 to'],
    [
      object({ a: { type: 'array', items: { type: 'string' } } }),
      'schema.properties.a.items must list its choices',
    ],
    [
      object({ a: { type: 'number', minimum: 2, maximum: 1 } }),
      'schema.properties.a.minimum must not be more',
    ],
    [object({ a: { type: 'number', default: '1' } }), 'schema.properties.a.default does not fit'],
    [object({}, { required: ['toString'] }), 'schema.required[0] must name one of the properties'],
    [object({ ...Array(101).fill({ type: 'boolean' }) }), 'schema.properties must have at most 100'],
  ])('cannot have malformed schema %#', (schema, message) => {
    expect(refusalOf(() => assertQuestionSchema(schema, 'schema'))).toContain(message);
  });
});
