/**
 * LangGraph's serialiser turns a date into text or `{}`, bytes in a message into an object with a key for each, and a whole state
 * that holds a bigint into an apology.
 */
import { BaseMessage } from '@langchain/core/messages';
import { MemorySaver, Send } from '@langchain/langgraph';
import { decodeCheckpoint, encodeCheckpoint } from '../../client/checkpoints.js';
import { isPlainObject, MAX_DEPTH } from '../../client/recordable.js';
import type { Json } from '../../domain/json.js';

const PACKED = 'runfeed_packed';

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

/** Copies only what lies on the way to something that `change` replaces. */
function replaced(value: unknown, change: (value: unknown) => unknown, within = new Set<object>()): unknown {
  const changed = change(value);
  if (!Object.is(changed, value)) return changed;
  if (!isObject(value) || within.has(value) || within.size > MAX_DEPTH) return value;
  if (value instanceof Map || value instanceof Set) {
    const items = [...value];
    const next = replaced(items, change, new Set(within).add(value)) as [unknown, unknown][];
    return next === items ? value : value instanceof Map ? new Map(next) : new Set(next);
  }
  if (!(
    Array.isArray(value) ||
    isPlainObject(value) ||
    BaseMessage.isInstance(value) ||
    value instanceof Send
  ))
    return value;
  within.add(value);
  const changes = Object.entries(value).flatMap(([key, item]: [string, unknown]) => {
    const next = replaced(item, change, within);
    return Object.is(next, item) ? [] : [[key, next] as const];
  });
  within.delete(value);
  if (changes.length === 0) return value;
  const copy = Array.isArray(value)
    ? []
    : (Object.create(Object.getPrototypeOf(value) as object | null) as object);
  return Object.assign(copy, value, Object.fromEntries(changes));
}

const needsPacking = (value: unknown) =>
  [Date, Uint8Array, URL].some((type) => value instanceof type) ||
  typeof value === 'bigint' ||
  (typeof value === 'number' && !Number.isFinite(value));

const pack = (value: unknown) => (needsPacking(value) ? { [PACKED]: encodeCheckpoint(value) } : value);

const unpack = (value: unknown) =>
  isObject(value) && PACKED in value ? decodeCheckpoint(value[PACKED] as Json) : value;

/** For a thread that the run's checkpoint carries, whose format is the adapter's to choose. */
export function exactMemorySaver(): MemorySaver {
  const { serde } = new MemorySaver();
  return new MemorySaver({
    dumpsTyped: (value: unknown) => serde.dumpsTyped(replaced(value, pack)),
    loadsTyped: async (type, data) => replaced(await serde.loadsTyped(type, data), unpack),
  });
}

const MEDIA: unknown[] = ['image', 'audio', 'video', 'file', 'text-plain'];

/** Mends what is read from the graph's own checkpointer. The data of a media block can only have been bytes. */
export function withBytes<Value>(stored: Value): Value {
  return replaced(stored, (block) => {
    if (!isObject(block)) return block;
    const { type, data } = block as { type?: unknown; data?: unknown };
    if (!MEDIA.includes(type) || !isObject(data) || !isPlainObject(data)) return block;
    const bytes: unknown[] = Object.values(data);
    const areBytes = bytes.length > 0 && bytes.every((byte, at) => at in data && typeof byte === 'number');
    return areBytes ? { ...block, data: Uint8Array.from(bytes as number[]) } : block;
  }) as Value;
}
