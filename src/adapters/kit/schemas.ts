/** A schema only helps a person to answer. One that cannot be had, or that the server refuses, is left out. */
import { isRunfeedError } from '../../client/errors.js';
import { isJsonObject, type Json, type JsonObject, stringifyJson } from '../../domain/json.js';
import type { PauseRequest } from '../../wire.js';

/** Gives a JSON Schema, or a promise of one. It may throw, as a framework does for a type that JSON has not. */
export type SchemaSource = () => unknown;

/** For all the schemas of one step, which its checkpoint holds too. */
const ROOM_CHARS = 256 * 1024;
const NOTES = ['$schema', 'title', 'description'];

/** As text, which a checkpoint can hold at any depth. */
export async function readSchemas(sources: (SchemaSource | undefined)[]): Promise<(string | undefined)[]> {
  const read = async (source?: SchemaSource) => {
    const schema = await source?.();
    return isJsonObject(schema) ? stringifyJson(schema) : undefined;
  };
  const texts = await Promise.all(sources.map((source) => read(source).catch(() => undefined)));
  let room = ROOM_CHARS;
  return texts.map((text) => {
    if (text === undefined || text.length > room) return undefined;
    room -= text.length;
    return text;
  });
}

export const parseSchema = (text: string | undefined) =>
  text === undefined ? undefined : (JSON.parse(text) as JsonObject);

/** For a call whose tool is known only by a name, which several may have. */
export function soleSchema(schemas: unknown[]): unknown {
  return new Set(schemas.map((schema) => stringifyJson(schema))).size === 1 ? schemas[0] : undefined;
}

/** A question's form is an object, so any other type becomes its one field. Plain text needs no form. */
export function toForm(text: string | undefined): JsonObject | undefined {
  const schema = parseSchema(text);
  if (!schema || schema.type === 'object') return schema;
  if (schema.type === 'string' && Object.keys(schema).every((key) => key === 'type' || NOTES.includes(key)))
    return undefined;
  return { type: 'object', properties: { answer: schema }, required: ['answer'] };
}

export const fromForm = (text: string | undefined, value: Json): Json =>
  parseSchema(text)?.type !== 'object' && isJsonObject(value) ? (value.answer ?? null) : value;

/** The pause without the schema that a refusal names, or else without any. Undefined if no schema can be the cause. */
export function withoutRefusedSchema(pause: PauseRequest, refusal: unknown): PauseRequest | undefined {
  const { schema, tool_calls: calls } = pause;
  if (!isRunfeedError(refusal) || (refusal.status !== 400 && refusal.status !== 413)) return undefined;
  if (schema) return { ...pause, schema: undefined };
  if (!calls?.some(({ input_schema }) => input_schema)) return undefined;
  const named = calls[Number(/^tool_calls\[(\d+)\]\.input_schema/.exec(refusal.message)?.[1])];
  const tool_calls = calls.map((call) =>
    named?.input_schema && call.name !== named.name ? call : { ...call, input_schema: undefined },
  );
  return { ...pause, tool_calls };
}
