import { assertNotNonFinite, closingQuote, type Span } from '../domain/json.js';

const SCALAR = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null/y;
const CHARS_AT_A_TIME = 64 * 1024;

/** What may come next. After an opening bracket, so may the closing one. */
type Expected = 'value' | 'key' | ':' | ',';

/** An object or a list that is open. */
interface Container {
  closer: '}' | ']';
  keys?: Set<string>;
}

/**
 * Checks a JSON object as `parseJson` would, but a little at a time and without building it. Gives where the value of
 * its member `name` is, and how deep. Throws a `SyntaxError` as `parseJson` does.
 */
export async function locateMember(
  text: string,
  name: string,
  maxDepth: number,
  rest: () => Promise<void>,
): Promise<{ span: Span; depth: number } | undefined> {
  const open: Container[] = [];
  let expected = 'value' as Expected;
  let isEmpty = false;
  let member: { span: Span; depth: number } | undefined;
  let isInMember = false;

  for (let at = 0, restAt = CHARS_AT_A_TIME; at < text.length; at++) {
    if (at > restAt) {
      await rest();
      restAt = at + CHARS_AT_A_TIME;
    }
    const char = text[at];
    if (char === ' ' || char === '\n' || char === '\r' || char === '\t') continue;
    const inside = open.at(-1);
    const mayClose = char === inside?.closer && (expected === ',' || isEmpty);
    isEmpty = false;

    if (mayClose || (inside && expected === ',' && char === ',')) {
      if (member && isInMember && open.length === 1) [member.span[1], isInMember] = [at, false];
      if (mayClose) open.pop();
      expected = mayClose ? ',' : inside?.closer === '}' ? 'key' : 'value';
    } else if (expected === ':' && char === ':') {
      if (isInMember && open.length === 1) member = { span: [at + 1, at + 1], depth: 0 };
      expected = 'value';
    } else if (inside && expected === 'key' && char === '"') {
      const key = readString(text, at, (at = closingQuote(text, at)));
      if ((inside.keys ??= new Set()).has(key)) throw new SyntaxError('repeats a key within one object');
      inside.keys.add(key);
      if (open.length === 1) isInMember = key === name;
      expected = ':';
    } else if (expected !== 'value') {
      throw invalidAt(at);
    } else if (char === '{' || char === '[') {
      if (open.push({ closer: char === '{' ? '}' : ']' }) > maxDepth)
        throw new SyntaxError('is nested too deeply');
      if (member && isInMember) member.depth = Math.max(member.depth, open.length - 1);
      expected = char === '{' ? 'key' : 'value';
      isEmpty = true;
    } else {
      at = endOfScalar(text, at);
      expected = ',';
    }
  }
  if (open.length > 0 || expected !== ',') throw invalidAt(text.length);
  return member;
}

const invalidAt = (at: number) => new SyntaxError(`is not valid JSON (at character ${at})`);

function readString(text: string, opening: number, closing: number): string {
  try {
    return JSON.parse(text.slice(opening, closing + 1)) as string;
  } catch {
    throw invalidAt(opening);
  }
}

/** The index of its last character. */
function endOfScalar(text: string, start: number): number {
  if (text[start] === '"') {
    const closing = closingQuote(text, start);
    readString(text, start, closing);
    return closing;
  }
  SCALAR.lastIndex = start;
  if (SCALAR.test(text)) return SCALAR.lastIndex - 1;
  assertNotNonFinite(text, start);
  throw invalidAt(start);
}
