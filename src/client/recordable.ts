/** Makes any value fit to be stored, so that recording never ends a run. What fits already stays as it is. */
import { type Json, JsonText, stringifyJson } from '../domain/json.js';

/** The server's limits on one event. */
const MAX = { bytes: 1024 * 1024, structures: 190_000 };
export const MAX_DEPTH = 64;
/** Each round of cutting keeps this share of the last round's characters in a string, and items in a list or an object. */
const SHRINK = { chars: 0.6, items: 0.3 };

export const tagOf = (value: unknown) => Object.prototype.toString.call(value).slice(8, -1);
const isError = (value: unknown): value is Error => value instanceof Error || tagOf(value) === 'Error';

/** Also true of an object from another realm, such as a test runner's. */
export function isPlainObject(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null;
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** At least the bytes that it takes as JSON. Infinity if JSON would change it, or it is nested too deeply. */
function weigh(value: unknown, depthLeft = MAX_DEPTH): number {
  if (typeof value === 'string') return 6 * value.length + 3;
  if (typeof value === 'number') return Number.isFinite(value) ? 25 : Infinity;
  if (value === null || typeof value === 'boolean') return 6;
  if (typeof value === 'bigint' || value instanceof JsonText) return 3 * String(value).length + 25;
  if (typeof value !== 'object' || depthLeft === 0) return Infinity;
  let bytes = 25;
  if (Array.isArray(value)) {
    for (const item of value) if ((bytes += weigh(item, depthLeft - 1)) === Infinity) break;
    return bytes;
  }
  if (!isPlainObject(value)) return Infinity;
  for (const [key, item] of Object.entries(value))
    if (item !== undefined && (bytes += weigh(key) + weigh(item, depthLeft - 1)) === Infinity) break;
  return bytes;
}

/** One attempt at a copy in plain JSON, in which no string, list or object is longer than these. */
class Copier {
  isCut = false;
  structures = 0;
  private readonly ancestors = new Set<object>();

  constructor(
    private readonly chars: number,
    private readonly items: number,
  ) {}

  copy(value: unknown): Json | undefined {
    if (typeof value === 'string') return this.text(value);
    if (typeof value === 'function' || typeof value === 'symbol') return undefined;
    if (typeof value !== 'object' || value === null || value instanceof JsonText) return value as Json;
    if (isError(value)) return this.text(String(value));
    if (ArrayBuffer.isView(value) || tagOf(value) === 'ArrayBuffer')
      return this.mark(`${(value as ArrayBuffer).byteLength} bytes`);
    if (this.ancestors.has(value)) return this.mark('a cycle');
    if (this.ancestors.size === MAX_DEPTH) return this.mark('nested too deeply');
    if (++this.structures > MAX.structures) return null;
    this.ancestors.add(value);
    try {
      return this.container(value);
    } catch (error) {
      return this.mark(`unreadable, ${String(error).slice(0, 200)}`);
    } finally {
      this.ancestors.delete(value);
    }
  }

  private container(value: object): Json | undefined {
    if ('toJSON' in value && typeof value.toJSON === 'function') {
      const json = (value.toJSON as () => unknown)();
      if (json !== value) return this.copy(json);
    }
    const isList = Array.isArray(value) || ['Set', 'Map'].includes(tagOf(value));
    const all = isList ? Array.from(value as unknown[]) : Object.entries(value);
    const kept = all.slice(0, this.items);
    const rest = all.length > kept.length ? [this.mark(`${all.length - kept.length} more items`)] : [];
    if (isList) return [...kept.map((item) => this.copy(item) ?? null), ...rest];
    this.structures += kept.length;
    const members = (kept as [string, unknown][]).map(([key, item]) => [this.text(key), this.copy(item)]);
    return Object.fromEntries([...members, ...rest.map((mark) => [mark, null])]) as Json;
  }

  private text(text: string): string {
    if (text.length <= this.chars) return text;
    const kept = text.slice(0, this.chars).replace(/[\uD800-\uDBFF]$/, '');
    return kept + this.mark(`${text.length - kept.length} more characters`);
  }

  private mark(what: string): string {
    this.isCut = true;
    return `[truncated: ${what}]`;
  }
}

/**
 * The value as JSON of at most `bytes`, with a mark such as `[truncated: a cycle]` wherever something is left out. An error
 * becomes its message. Long strings and lists are cut first, so short fields beside them stay whole.
 */
export function recordable(
  value: unknown,
  bytes = MAX.bytes - 100,
): { json: Json | undefined; isCut: boolean } {
  if (value === undefined || weigh(value) <= bytes) return { json: value as Json, isCut: false };
  for (let [chars, items] = [bytes, bytes]; chars > 100; chars *= SHRINK.chars, items *= SHRINK.items) {
    const copier = new Copier(Math.floor(chars), Math.max(8, Math.floor(items)));
    const json = copier.copy(value);
    if (copier.structures > MAX.structures) continue;
    const text = stringifyJson(json ?? null);
    if (text.length <= bytes && new TextEncoder().encode(text).length <= bytes)
      return { json, isCut: copier.isCut };
  }
  return { json: '[truncated: too large]', isCut: true };
}

/** What was thrown, in words. */
export function errorText(thrown: unknown): string {
  const json = recordable(thrown, MAX.bytes / 16).json ?? null;
  return typeof json === 'string' ? json : stringifyJson(json);
}

/** The same without a plain error's name, as a model is told of it. */
export const errorMessage = (thrown: unknown): string => errorText(thrown).replace(/^Error: /, '');
