import { TooLargeError } from './errors.js';
import { stringifyJson } from './json.js';

export const MIB = 1024 * 1024;

/** The fixed limits on what callers send. */
export const LIMITS = {
  requestBytes: 8 * MIB,
  eventBytes: MIB,
  /** A pause apart from its checkpoint, which only the size of the request bounds. */
  pauseBytes: MIB,
  eventsPerRequest: 1_000,
  appendsPerRequest: 1_000,
  bulkEntries: 100,
  bulkAnswerBytes: 4 * MIB,
  callsPerPause: 1_000,
  requiredApprovals: 10,
  escalationSteps: 10,
  jsonDepth: 64,
  /** Numbers in one request that a double cannot hold. */
  exactNumbers: 100_000,
  /** Values in one request apart from its checkpoint, and how many of them may be objects, lists and keys. */
  jsonValues: 1_000_000,
  jsonStructures: 200_000,
  nameChars: 255,
  /** A call's id, and so a `correlation_id`. Providers put signatures in them. */
  callIdChars: 4_096,
  labels: 32,
  /** Short, because the reason of a whole approval is kept with each of its calls. */
  reasonChars: 4_000,
  /** Entries in any other list: `shared_with`, `approvers`, `groups`, `tools`, `options`, a repeated filter. */
  listItems: 1_000,
  /** Paths in all the `locked_fields` of a pause. More can be locked than are listed. */
  lockedFields: 10_000,
  /** The text that an answer's edits change, times the placeholders that it is searched for. */
  placeholderSearchChars: 20_000_000,
  /** The work of checking one answer against its schemas, and how many subschemas deep it may lead. */
  schemaSteps: 200_000,
  schemaDepth: 400,
  questionFields: 100,
  pageItems: 1_000,
  defaultPageItems: 100,
  /** A page stops at the first item that takes it past this. */
  pageBytes: 4 * MIB,
  sequenceIndex: 2_147_483_647,
  /** How long a claim or a read of a result may wait. */
  waitS: 60,
  attempts: 10,
  /** The most that a feed's deadline can be set to. */
  feedDurationS: 86_400,
  /** Ten years: any lease or expiry. */
  durationS: 315_360_000,
} as const;

/** Serialises a value that has a size limit. `what` names it in the error. */
export function encodeWithin(maxBytes: number, value: object, what: string): string {
  const json = stringifyJson(value);
  // A UTF-16 unit takes at most three bytes, so most values need no count.
  if (json.length * 3 > maxBytes && Buffer.byteLength(json) > maxBytes) {
    throw new TooLargeError(
      `${what} is larger than ${Number((maxBytes / MIB).toFixed(2))} MiB. Shorten it, or store it elsewhere and send a reference.`,
    );
  }
  return json;
}
