/** From a question's schema, which Runfeed has checked, to its fields, and from what is filled in to its value. */
import { ExactNumber, parseJson, stringifyJson, type Json, type JsonObject } from 'runfeed/client';
import type { Parsed } from './drafts.js';
import { localTime } from './local-time.js';

interface Choices {
  enum?: string[];
  enumNames?: string[];
  oneOf?: { const: string; title?: string }[];
  anyOf?: Choices['oneOf'];
}

interface FieldSchema extends Choices, Partial<Record<(typeof LIMIT_WORDS)[number][0], Json>> {
  type: 'string' | 'number' | 'integer' | 'boolean' | 'array';
  title?: string;
  description?: string;
  format?: 'email' | 'uri' | 'date' | 'date-time';
  items?: Choices;
  default?: Json;
}

export interface Field {
  name: string;
  title: string;
  description: string;
  control: 'text' | 'email' | 'uri' | 'date' | 'date-time' | 'number' | 'one' | 'several';
  choices: { value: Json; title: string }[];
  /** What fits, in words. Runfeed is the judge of that. */
  hint: string;
  isRequired: boolean;
  preset: Json | undefined;
}

/** What a field holds: its text, or the indexes of its choices. */
export type Filling = string | number[];

const LIMIT_WORDS = [
  ['minimum', 'at least #'],
  ['exclusiveMinimum', 'more than #'],
  ['maximum', 'at most #'],
  ['exclusiveMaximum', 'less than #'],
  ['multipleOf', 'in steps of #'],
  ['minLength', 'a length of at least #'],
  ['maxLength', 'a length of at most #'],
  ['minItems', 'choose at least #'],
  ['maxItems', 'choose at most #'],
] as const;

const YES_OR_NO = [
  { value: true, title: 'Yes' },
  { value: false, title: 'No' },
];

export function fieldsOf(schema: JsonObject): Field[] {
  const required = (schema.required ?? []) as string[];
  return Object.entries(schema.properties as unknown as Record<string, FieldSchema>).map(([name, field]) => {
    const choices = field.type === 'boolean' ? YES_OR_NO : choicesOf(field.items ?? field);
    return {
      name,
      title: field.title?.trim() ? field.title : name,
      description: field.description ?? '',
      control: choices.length > 0 ? (field.type === 'array' ? 'several' : 'one') : controlOf(field),
      choices,
      hint: hintOf(field),
      isRequired: required.includes(name),
      preset: field.default ?? undefined,
    };
  });
}

function choicesOf({ enum: values, enumNames, oneOf, anyOf }: Choices): Field['choices'] {
  if (values) return values.map((value, at) => ({ value, title: enumNames?.[at] ?? value }));
  return (oneOf ?? anyOf ?? []).map((choice) => ({
    value: choice.const,
    title: choice.title ?? choice.const,
  }));
}

function controlOf({ type, format }: FieldSchema): Field['control'] {
  return type === 'string' ? (format ?? 'text') : 'number';
}

function hintOf(field: FieldSchema): string {
  const limits = LIMIT_WORDS.flatMap(([keyword, words]) => {
    const limit = field[keyword] ?? null;
    // zod bounds every integer by the safe range, which is no news to a person.
    const isNews = limit !== null && Math.abs(Number(limit)) !== Number.MAX_SAFE_INTEGER;
    return isNews ? words.replace('#', stringifyJson(limit)) : [];
  });
  const kind = { integer: 'a whole number', number: 'a number' }[field.type as string];
  const zone = field.format === 'date-time' && `in ${Intl.DateTimeFormat().resolvedOptions().timeZone} time`;
  const hint = [kind, zone, ...limits].filter(Boolean).join(', ');
  return hint && `${hint.charAt(0).toUpperCase()}${hint.slice(1)}.`;
}

/** What a field holds before the person touches it. */
export function presetFilling({ control, choices, preset }: Field): Filling {
  if (choices.length > 0) {
    const chosen: unknown[] = Array.isArray(preset) ? preset : [preset];
    return choices.flatMap(({ value }, at) => (chosen.includes(value) ? at : []));
  }
  if (typeof preset !== 'string') return preset === undefined ? '' : stringifyJson(preset);
  return control === 'date-time' ? localTime(preset) : preset;
}

/** Neither a value nor a problem, for an optional field that is left empty. A problem completes "This ...". */
export function valueOf(field: Field, filling: Filling): Parsed<Json> {
  const { control, choices, isRequired, preset } = field;
  const empty = isRequired ? { problem: 'is required.' } : {};
  if (typeof filling !== 'string') {
    const chosen = choices.filter((_, at) => filling.includes(at)).map(({ value }) => value);
    if (control === 'one') return chosen.length > 0 ? { value: chosen[0] } : empty;
    // Leaving it out would let the agent take the default that the person has cleared.
    return chosen.length > 0 || isRequired || preset !== undefined ? { value: chosen } : {};
  }
  const text = filling.trim();
  if (!text) return empty;
  if (control === 'number') return numberIn(text);
  if (control !== 'date-time') return { value: control === 'text' ? filling : text };
  // Local time cannot tell the two hours apart that share a name when the clocks go back.
  if (text === presetFilling(field)) return { value: preset };
  const time = new Date(text);
  return Number.isNaN(time.getTime())
    ? { problem: 'must be a date and time.' }
    : { value: time.toISOString() };
}

function numberIn(text: string): Parsed<Json> {
  try {
    // JSON has no `.5` or `007`, but people write them.
    const { text: json } = new ExactNumber(
      text.replace(/^(-?)(?=\.)/, (sign) => `${sign}0`).replace(/^(-?)0+(?=\d)/, '$1'),
    );
    return { value: parseJson(json) };
  } catch {
    return { problem: 'must be a number in digits, such as 1200 or 12.5.' };
  }
}
