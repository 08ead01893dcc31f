/** A question's schema is a flat form, as in MCP's elicitation. A keyword that no form could show is refused. */
import type { Json, JsonObject } from '../../domain/json.js';
import { LIMITS } from '../../domain/limits.js';
import { Budget } from './budget.js';
import { findMisfit } from './evaluate.js';
import { readSchema, Source, type Rules } from './read-schema.js';

const NOTES = ['title', 'description', '$schema', '$id', '$comment', 'examples', 'deprecated'];
const NUMBER_KEYWORDS = ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'];
const KEYWORDS_BY_TYPE = new Map<Json | undefined, string[]>([
  ['string', ['minLength', 'maxLength', 'pattern', 'format', 'enum', 'enumNames', 'oneOf']],
  ['number', NUMBER_KEYWORDS],
  ['integer', NUMBER_KEYWORDS],
  ['boolean', []],
  ['array', ['items', 'minItems', 'maxItems', 'uniqueItems']],
]);
const FORMATS = ['email', 'uri', 'date', 'date-time'];
const RANGES = [
  ['minimum', 'maximum'],
  ['minLength', 'maxLength'],
  ['minItems', 'maxItems'],
] as const;

/** The rules for the question's `value`. Throws, naming the place below `argument`, if the schema is not such a form. */
export function readQuestionSchema(json: JsonObject, argument: string): Rules {
  const source = new Source(json, argument);
  assertKeywords(source, ['type', 'properties', 'required', 'additionalProperties']);
  if (source.at('type').json !== 'object') source.at('type').refuse('must be "object"');
  source.optional(
    'additionalProperties',
    (rest) => rest.json === false || rest.refuse('must be false or left out'),
  );
  const fields = source.at('properties').entries();
  if (fields.length > LIMITS.questionFields)
    source.at('properties').refuse(`must have at most ${LIMITS.questionFields} fields`);
  const choices = new Map(fields.map(([name, field]) => [name, readField(name, field)]));
  for (const name of source.optional('required', (names) => names.list()) ?? [])
    if (!choices.has(name.text())) name.refuse('must name one of the properties');

  const form = readSchema(json, argument) as Rules;
  const budget = new Budget(argument);
  const properties = new Map<string, Rules>();
  for (const [name, field] of fields) {
    const rules = withChoices(form.properties?.get(name) as Rules, choices.get(name));
    for (const [min, max] of RANGES)
      if (Number(rules[min]) > Number(rules[max])) field.at(min).refuse(`must not be more than ${max}`);
    field.optional('default', (preset) => {
      const misfit = findMisfit(rules, preset.json as Json, { budget, formats: 'strict' });
      if (misfit)
        preset.refuse(
          `does not fit its field: it ${misfit.place.holder ? 'has an item that ' : ''}${misfit.fault}`,
        );
    });
    properties.set(name, rules);
  }
  return { ...form, properties, additionalProperties: false };
}

/** Titled choices are looked up as plain ones are, so a long list of them costs no more. */
function withChoices(rules: Rules, choices: string[] | undefined): Rules {
  if (!choices) return rules;
  return rules.types?.includes('array')
    ? { ...rules, items: { enum: choices }, uniqueItems: true }
    : { ...rules, enum: choices, oneOf: undefined };
}

/** Returns the field's choices, if it has any. */
function readField(name: string, field: Source): string[] | undefined {
  // A longer name could be cut short in the path of a misfit.
  if (name === '' || JSON.stringify(name).length > LIMITS.nameChars - 2)
    field.refuse(`must have a name of 1 to ${LIMITS.nameChars - 4} characters`);
  const type = field.at('type');
  const keywords =
    KEYWORDS_BY_TYPE.get(type.json) ??
    type.refuse('must be string, number, integer, boolean or array, as a question is a flat form');
  assertKeywords(field, ['type', 'default', ...keywords]);
  field.optional(
    'format',
    (format) => FORMATS.includes(format.text()) || format.refuse(`must be one of ${FORMATS.join(', ')}`),
  );
  if (type.json !== 'array') return readChoices(field, 'oneOf');

  const items = field.at('items');
  if (items.at('type').isGiven && items.at('type').json !== 'string')
    items.at('type').refuse('must be "string", as a list in a question is a multiple choice');
  assertKeywords(items, ['type', 'enum', 'anyOf']);
  const choices = readChoices(items, 'anyOf') ?? items.refuse('must list its choices in enum or anyOf');
  field.optional(
    'minItems',
    (min) => Number(min.number()) <= choices.length || min.refuse('must not be more than there are choices'),
  );
  return choices;
}

function readChoices(holder: Source, titledIn: 'oneOf' | 'anyOf'): string[] | undefined {
  const [plain, titled] = [holder.at('enum'), holder.at(titledIn)];
  if (plain.isGiven && titled.isGiven) holder.refuse(`must have enum or ${titledIn}, and not both`);
  holder.optional('enumNames', (names) => {
    if (names.list().map((name) => name.text()).length !== plain.list().length)
      names.refuse('must have one name for each value of enum');
  });
  const list = plain.isGiven ? plain : titled;
  if (!list.isGiven) return undefined;
  const choices = list.list().map((choice) => {
    if (list === plain) return choice.text();
    assertKeywords(choice, ['const', 'type']);
    return choice.at('const').text();
  });
  if (choices.length === 0 || choices.length > LIMITS.listItems)
    list.refuse(`must have 1 to ${LIMITS.listItems} choices`);
  if (new Set(choices).size < choices.length) list.refuse('must not repeat a choice');
  return choices;
}

function assertKeywords(source: Source, allowed: string[]): void {
  for (const [keyword, part] of source.entries())
    if (part.isGiven && !allowed.includes(keyword) && !NOTES.includes(keyword) && !keyword.startsWith('x-'))
      part.refuse(
        `is not a keyword that a question takes here. Use ${allowed.join(', ')}, title or description`,
      );
  for (const keyword of ['title', 'description']) source.optional(keyword, (note) => note.text());
}
