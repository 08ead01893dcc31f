/**
 * A checkpoint comes back as it was. Plain JSON is stored as it is, and any other value as `{"$runfeed": [type, data]}`.
 * General serialisers do not fit: they know nothing of exact numbers, and would put the client past its size for browsers.
 */
import { isJsonObject, type Json, type JsonObject, JsonText } from '../domain/json.js';
import { RunfeedError } from './errors.js';
import { isPlainObject, MAX_DEPTH, tagOf } from './recordable.js';

const MARK = '$runfeed';

const { Buffer: NodeBuffer } = globalThis as {
  Buffer?: { isBuffer(value: unknown): boolean; from(bytes: Uint8Array): Uint8Array };
};

const toBase64 = (bytes: Uint8Array) => bytes.toBase64();
const fromBase64 = (text: string) => Uint8Array.fromBase64(text);

/** By type: the data that stands for a value, and the way back. */
const TYPES: Partial<Record<string, [(value: never) => unknown, (data: never) => unknown]>> = {
  Undefined: [() => null, () => undefined],
  Number: [String, Number],
  BigInt: [String, BigInt],
  Date: [(date: Date) => date.getTime(), (ms: number) => new Date(ms)],
  URL: [String, (text: string) => new URL(text)],
  Map: [Array.from, (entries: [unknown, unknown][]) => new Map(entries)],
  Set: [Array.from, (items: unknown[]) => new Set(items)],
  Uint8Array: [toBase64, fromBase64],
  Buffer: [toBase64, (text: string) => NodeBuffer?.from(fromBase64(text)) ?? fromBase64(text)],
  ArrayBuffer: [
    (bytes: ArrayBuffer) => toBase64(new Uint8Array(bytes)),
    (text: string) => fromBase64(text).buffer,
  ],
  /** A plain object that has the mark as a key of its own. */
  Marked: [Object.entries, Object.fromEntries],
};

function encode(value: unknown, path: (string | number)[]): Json {
  if (value === null || value instanceof JsonText || Number.isFinite(value)) return value as Json;
  if (typeof value === 'string' || typeof value === 'boolean') return value;
  if (path.length >= MAX_DEPTH) throw refusal(path.slice(0, 5), 'holds a cycle, or is nested too deeply');
  if (Array.isArray(value)) return Array.from(value, (item, at) => encode(item, [...path, at]));
  const isPlain = typeof value === 'object' && isPlainObject(value);
  if (isPlain && !Object.hasOwn(value, MARK)) {
    const members = Object.entries(value).filter(([, item]) => item !== undefined);
    return Object.fromEntries(members.map(([key, item]) => [key, encode(item, [...path, key])]));
  }
  const type = isPlain ? 'Marked' : NodeBuffer?.isBuffer(value) ? 'Buffer' : tagOf(value);
  const [toData] = TYPES[type] ?? [];
  if (!toData) throw refusal(path, 'would not come back as it is');
  return { [MARK]: [type, encode(toData(value as never), [...path, MARK, 1])] };
}

function refusal(path: (string | number)[], fault: string): RunfeedError {
  const advice = 'Keep to plain objects, lists, bytes, dates, URLs, maps and sets.';
  return new RunfeedError('invalid_argument', `${['checkpoint', ...path].join('.')} ${fault}. ${advice}`);
}

/** A copy, so the caller may go on changing its objects. */
export function encodeCheckpoint(state: unknown): Json | undefined {
  return state === undefined ? undefined : encode(state, []);
}

export function decodeCheckpoint(stored: Json | undefined): unknown {
  if (Array.isArray(stored)) return stored.map(decodeCheckpoint);
  if (!isJsonObject(stored)) return stored;
  const [type, data] = Array.isArray(stored[MARK]) ? stored[MARK] : [];
  const [, fromData] = (typeof type === 'string' && Object.hasOwn(TYPES, type) && TYPES[type]) || [];
  if (fromData) return fromData(decodeCheckpoint(data) as never);
  return Object.fromEntries(
    Object.entries<JsonObject[string]>(stored).map(([key, item]) => [key, decodeCheckpoint(item)]),
  );
}
