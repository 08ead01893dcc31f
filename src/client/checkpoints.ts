/** A checkpoint comes back as it was: plain JSON is stored as it is, and anything else in devalue's format. */
import { DevalueError, parse, stringify } from 'devalue';
import { ExactNumber, isJsonObject, type Json } from '../domain/json.js';
import { RunfeedError } from './errors.js';
import { weigh } from './recordable.js';

const WRAPPER = 'runfeed:devalue';

/** Left to devalue, a `Buffer` would come back as a `Uint8Array`. */
const { Buffer: NodeBuffer } = globalThis as {
  Buffer?: { isBuffer(value: unknown): value is Uint8Array; from(bytes: Uint8Array): Uint8Array };
};
const REDUCERS = {
  ExactNumber: (value: unknown) => value instanceof ExactNumber && value.text,
  Buffer: (value: unknown) => NodeBuffer?.isBuffer(value) && new Uint8Array(value),
};
const REVIVERS = {
  ExactNumber: (text: string) => new ExactNumber(text),
  Buffer: (bytes: Uint8Array) => NodeBuffer?.from(bytes) ?? bytes,
};

const isWrapped = (value: unknown): value is { [WRAPPER]: string } => isJsonObject(value) && WRAPPER in value;

export function encodeCheckpoint(state: unknown): Json | undefined {
  if (state === undefined || (weigh(state) < Infinity && !isWrapped(state))) return state as Json | undefined;
  try {
    return { [WRAPPER]: stringify(state, REDUCERS) };
  } catch (cause) {
    const where = cause instanceof DevalueError ? `checkpoint${cause.path}` : 'checkpoint';
    const advice = 'Keep to plain objects, lists, bytes, dates, maps and sets.';
    throw new RunfeedError('invalid_argument', `${where} would not come back as it is. ${advice}`, { cause });
  }
}

export function decodeCheckpoint(stored: Json): unknown {
  return isWrapped(stored) ? parse(stored[WRAPPER], REVIVERS) : stored;
}
