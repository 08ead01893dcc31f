import { setImmediate as nextTick } from 'node:timers/promises';
import { loopShare } from '../concurrency/loop-share.js';
import { InvalidArgumentError, RunfeedError, TooLargeError } from '../domain/errors.js';
import { JsonText, parseJson, type Json, type JsonLimits, type JsonObject } from '../domain/json.js';
import { LIMITS } from '../domain/limits.js';
import { EXPECTED } from '../domain/values.js';
import { refusal } from '../validation/check.js';
import { locateMember } from './locate-member.js';

const JSON_LIMITS: JsonLimits = {
  // Far deeper than a value may be, so that one that is too deep is refused by its name.
  depth: 1_000,
  exactNumbers: LIMITS.exactNumbers,
  structures: LIMITS.jsonStructures,
  values: LIMITS.jsonValues,
};
/** Past this, a body's checkpoint is not worth turning into objects. */
const FEW_VALUES: JsonLimits = { ...JSON_LIMITS, structures: 10_000, values: 50_000 };

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** The most heap that a body of this size takes until it is answered: its copies as text, and its values. */
export function heapFor(bytes: number): number {
  return 8 * bytes + Math.min(50 * bytes, 200 * LIMITS.jsonStructures);
}

/** A checkpoint of many values stays text: Runfeed only stores it and gives it back. */
export async function parseBody(bytes: Buffer, tenant: unknown): Promise<Json> {
  try {
    const text = utf8.decode(bytes);
    const few = parseIfFew(text);
    if (few !== undefined) return few;
    const rest = () => nextTick().then(() => loopShare.enter(tenant));
    await rest();
    const body = await parseAroundCheckpoint(text, rest);
    // Checking so many values takes as long again.
    await rest();
    return body;
  } catch (error) {
    if (error instanceof RunfeedError) throw error;
    if (error instanceof RangeError) {
      throw new TooLargeError(
        `Apart from a checkpoint, a request holds at most ${LIMITS.jsonValues} values, and ${LIMITS.jsonStructures} objects, lists and keys. Split it, or send the data as a string.`,
      );
    }
    throw new InvalidArgumentError(
      `The body ${error instanceof SyntaxError ? error.message : 'is not valid UTF-8'}.`,
    );
  }
}

function parseIfFew(text: string): Json | undefined {
  try {
    return parseJson(text, FEW_VALUES);
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

async function parseAroundCheckpoint(text: string, rest: () => Promise<void>): Promise<Json> {
  const found =
    text.includes('"checkpoint"') && (await locateMember(text, 'checkpoint', JSON_LIMITS.depth, rest));
  if (!found) return parseJson(text, JSON_LIMITS);
  if (found.depth > LIMITS.jsonDepth) throw refusal('checkpoint', EXPECTED.json);
  const [start, end] = found.span;
  const body = parseJson(`${text.slice(0, start)}null${text.slice(end)}`, JSON_LIMITS) as JsonObject;
  const checkpoint = text.slice(start, end).trim();
  return checkpoint === 'null' ? body : Object.assign(body, { checkpoint: new JsonText(checkpoint) });
}
