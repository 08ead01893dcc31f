import * as fc from 'fast-check';
import { Allowlist } from '../../src/events/rules/allowlist.js';

const TOOLS = new Set(['a', '"\\']);
const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

/** The rules as they are documented, on parsed values. */
function shown(kind, value) {
  const keep = (condition) => (condition ? value : undefined);
  if (kind === 'text') return keep(typeof value === 'string');
  if (kind === 'id') return keep(typeof value === 'string' && /^[\w.:-]{1,128}$/.test(value));
  if (kind === 'tool')
    return typeof value === 'string' && !TOOLS.has(value) ? '<unknown_tool>' : keep(TOOLS.has(value));
  if (typeof kind === 'string') return keep(typeof value === kind);
  if (kind.enum) return keep(kind.enum.includes(value));
  if (kind.list)
    return Array.isArray(value)
      ? value.map((item) => shown(kind.list, item)).filter((item) => item !== undefined)
      : undefined;
  if (!isObject(value)) return undefined;
  const listed = Object.entries(value).filter(([key]) => Object.hasOwn(kind.object, key));
  return Object.fromEntries(listed.map(([key, item]) => [key, shown(kind.object[key], item)]));
}

const awkward = fc.string({
  unit: fc.constantFrom('a', '"', '\\', ',', ':', '{', '}', '[', ']', '\0', '\ud83d'),
  maxLength: 3,
});
const key = fc.constantFrom('a', 'b', '', '__proto__', '"a":', '\\');
const objectOf = (item) =>
  fc.array(fc.tuple(key, item), { minLength: 1, maxLength: 6 }).map(Object.fromEntries);
const { kind, value } = fc.letrec((tie) => ({
  kind: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom('number', 'boolean', 'id', 'text', 'tool', { enum: ['a', '"'] }),
    fc.record({ list: tie('kind') }),
    fc.record({ object: objectOf(tie('kind')) }),
  ),
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(awkward, fc.constantFrom(null, true, false, 0, -1.5e-9, 'a', '"\\', {})),
    fc.array(tie('value'), { maxLength: 3 }),
    objectOf(tie('value')),
  ),
}));

test('filtering JSON text gives what filtering the parsed value would', async () => {
  const property = fc.property(objectOf(kind), objectOf(value), (fields, data) => {
    expect(new Allowlist({ note: fields }).apply('note', JSON.stringify(data), TOOLS)).toBe(
      JSON.stringify(shown({ object: fields }, data)),
    );
  });
  await fc.assert(property, { seed: 3, numRuns: 3000 });
});
