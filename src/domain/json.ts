/** JSON that comes back as it was written. This file also runs in browsers. */

export type Json = null | boolean | number | bigint | string | ExactNumber | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json | undefined;
}

const NUMBER = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;

/** Stands for JSON text while the native parser or serialiser runs. Random, so no text can imitate it. */
const MARK = `#${crypto.getRandomValues(new Uint32Array(4)).join('')}#`;
const MARKED = new RegExp(`"${MARK}(\\d+)"`, 'g');
/** The texts that the running `stringifyJson` has marked; undefined outside it. */
let marked: string[] | undefined;

/** Valid JSON that `stringifyJson` writes as it is. Plain `JSON.stringify` writes it as a string. */
export class JsonText {
  constructor(readonly text: string) {}

  toString(): string {
    return this.text;
  }

  toJSON(): string {
    return marked ? MARK + String(marked.push(this.text) - 1) : this.text;
  }
}

/** A JSON number that a double would change, such as a 19-digit id. Plain `JSON.stringify` writes it as a string. */
export class ExactNumber extends JsonText {
  constructor(text: string) {
    if (!NUMBER.test(text)) throw new SyntaxError('is not a JSON number');
    super(text);
  }
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof JsonText);
}

/** `JSON.stringify`, with exact numbers and bigints written as numbers. */
export function stringifyJson(value: unknown, indent?: number): string {
  if (value instanceof JsonText) return value.text;
  const texts: string[] = (marked = []);
  try {
    const text = stringifyWithMarks(value, indent);
    return texts.length > 0 ? text.replace(MARKED, (_, at: string) => texts[Number(at)] as string) : text;
  } finally {
    marked = undefined;
  }
}

function stringifyWithMarks(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    // A replacer is several times slower, so only values that hold a bigint pay for one.
    const exact = (_: string, item: unknown) =>
      typeof item === 'bigint' ? new ExactNumber(`${item}`).toJSON() : item;
    return JSON.stringify(value, exact, indent);
  }
}

export interface JsonLimits {
  depth: number;
  /** Each costs far more than an ordinary number. */
  exactNumbers: number;
  /** Objects, lists and keys, each of which takes about a hundred bytes of memory. */
  structures: number;
  values: number;
}

const ANY_SIZE = { depth: 1_000, exactNumbers: Infinity, structures: Infinity, values: Infinity };

/**
 * `JSON.parse`, but a number that a double would change becomes an `ExactNumber`, and a repeated key is refused.
 * Throws a `SyntaxError` whose message completes "The text ..." and never quotes it, or a `RangeError` for too many values.
 */
export function parseJson(text: string, limits: JsonLimits = ANY_SIZE): Json {
  const { keys, inexact } = scan(text, limits);
  let value: Json;
  try {
    value = JSON.parse(text) as Json;
  } catch (error) {
    const position = /at position (\d+)(?: \(line \d+ column \d+\))?$/.exec(String(error))?.[1];
    throw new SyntaxError(`is not valid JSON${position ? ` (at character ${position})` : ''}`, {
      cause: error,
    });
  }
  if (countKeys(value) !== keys) throw new SyntaxError('repeats a key within one object');
  return inexact.length > 0 ? parseExactly(text, inexact) : value;
}

/** For what `stringifyJson` wrote, which needs no checks. */
export function parseOwnJson(text: string): Json {
  const { inexact } = scan(text, ANY_SIZE);
  return inexact.length > 0 ? parseExactly(text, inexact) : (JSON.parse(text) as Json);
}

export type Span = [start: number, end: number];

function parseExactly(text: string, numbers: Span[]): Json {
  let withMarks = '';
  let from = 0;
  for (const [start, end] of numbers) {
    withMarks += `${text.slice(from, start)}"${MARK}${text.slice(start, end)}"`;
    from = end;
  }
  return withExactNumbers(JSON.parse(withMarks + text.slice(from)) as Json);
}

/** In place, as a reviver would be ten times slower. */
function withExactNumbers(value: Json): Json {
  if (typeof value === 'string')
    return value.startsWith(MARK) ? new ExactNumber(value.slice(MARK.length)) : value;
  if (Array.isArray(value)) value.forEach((item, at) => (value[at] = withExactNumbers(item)));
  else if (isJsonObject(value)) for (const key in value) value[key] = withExactNumbers(value[key] as Json);
  return value;
}

const [QUOTE, BACKSLASH, COMMA, COLON, MINUS, PLUS, DOT, ZERO, NINE] = [34, 92, 44, 58, 45, 43, 46, 48, 57];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT, LOWER_E, UPPER_E] = [91, 93, 123, 125, 101, 69];
const [UPPER_N, UPPER_I] = [78, 73];

/** Python writes these by default. */
export function assertNotNonFinite(text: string, at: number): void {
  if (['NaN', 'Infinity', '-Infinity'].some((word) => text.startsWith(word, at)))
    throw new SyntaxError('holds NaN or Infinity, which JSON does not have; send null or a string instead');
}

/** One pass for what the native parser does not tell: the depth, the number of keys, and numbers that it would change. */
function scan(text: string, limits: JsonLimits): { keys: number; inexact: Span[] } {
  const inexact: Span[] = [];
  let [keys, containers, commas, depth] = [0, 0, 0, 0];
  for (let at = 0; at < text.length; at++) {
    const char = text.charCodeAt(at);
    if (char === QUOTE) at = closingQuote(text, at);
    else if (char === COLON) keys++;
    else if (char === COMMA) {
      if (++commas >= limits.values || keys + containers > limits.structures) throw new RangeError();
    } else if (char === CLOSE_LIST || char === CLOSE_OBJECT) depth--;
    else if (char === OPEN_LIST || char === OPEN_OBJECT) {
      containers++;
      if (++depth > limits.depth) throw new SyntaxError('is nested too deeply');
    } else if (char === UPPER_N || char === UPPER_I) assertNotNonFinite(text, at);
    else if (char === MINUS || (char >= ZERO && char <= NINE)) {
      const start = at;
      while (isInNumber(text.charCodeAt(at + 1))) at++;
      if (at > start && !survivesDouble(text.slice(start, at + 1))) inexact.push([start, at + 1]);
      if (inexact.length > limits.exactNumbers) {
        throw new SyntaxError(
          `has over ${limits.exactNumbers} numbers that a double cannot hold; send them as strings`,
        );
      }
    }
  }
  return { keys, inexact };
}

/** In valid JSON with no spaces: the index just past the value that begins at `start`. */
export function endOfValue(text: string, start: number): number {
  if (text.charCodeAt(start) === QUOTE) return closingQuote(text, start) + 1;
  let depth = 0;
  for (let at = start; at < text.length; at++) {
    const char = text.charCodeAt(at);
    if (char === QUOTE) at = closingQuote(text, at);
    else if (char === OPEN_LIST || char === OPEN_OBJECT) depth++;
    else if (char === CLOSE_LIST || char === CLOSE_OBJECT ? depth-- === 0 : char === COMMA && depth === 0)
      return at;
  }
  return text.length;
}

/** In an object that `stringifyJson` wrote: the text of a member's value. Only the members before it are looked at. */
export function memberOf(object: string, name: string): JsonText | undefined {
  for (let at = 1, end; at < object.length - 1; at = end + 1) {
    const colon = endOfValue(object, at);
    end = endOfValue(object, colon + 1);
    if (object.slice(at + 1, colon - 1) === name) return new JsonText(object.slice(colon + 1, end));
  }
  return undefined;
}

export function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let before = at - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((at - before) % 2 === 1) return at;
  }
  return text.length;
}

function isInNumber(char: number): boolean {
  return (
    (char >= ZERO && char <= NINE) ||
    char === DOT ||
    char === LOWER_E ||
    char === UPPER_E ||
    char === MINUS ||
    char === PLUS
  );
}

function survivesDouble(token: string): boolean {
  const number = Number(token);
  // Any 15 digits do, in the ordinary range. This spares nearly every number the comparison of spellings.
  const size = Math.abs(number);
  if (token.length <= 15 && size < 1e15 && (size > 1e-300 || /^0(\.0+)?$/.test(token))) return true;
  const written = String(number);
  // Most languages read a long integer exactly only while it is spelled without an exponent.
  return (
    written === token || (size <= Number.MAX_SAFE_INTEGER && decimalValue(written) === decimalValue(token))
  );
}

/** One spelling for each value: `1.50`, `15e-1` and `1.5` give the same text. */
export function decimalValue(token: string): string {
  const [, sign = '', whole = '', fraction = '', exponent = '0'] = NUMBER.exec(token) ?? [];
  const digits = whole + fraction;
  const first = digits.search(/[1-9]/);
  if (first < 0) return `${sign}0`;
  let end = digits.length;
  while (digits.charCodeAt(end - 1) === ZERO) end--;
  return `${sign}${digits.slice(first, end)}e${Number(exponent) + whole.length - first}`;
}

function countKeys(value: Json | undefined): number {
  if (typeof value !== 'object' || value === null) return 0;
  let keys = 0;
  if (Array.isArray(value)) for (const item of value) keys += countKeys(item);
  else for (const item of Object.values(value as JsonObject)) keys += 1 + countKeys(item);
  return keys;
}
