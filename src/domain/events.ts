import { TooLargeError } from './errors.js';
import { stringifyJson } from './json.js';
import { MIB } from './limits.js';
import type { EventView } from './wire.js';

/** An event on its way in. Its data is JSON text from here on, and is parsed again only to be redacted. */
export interface EncodedEvent {
  event_type: string;
  correlation_id: string | null;
  json: string;
}

/** An event with its place in the log. */
export interface LoggedEvent extends EncodedEvent {
  sequence_index: number;
  created_at: string;
}

/** An event as stored, with nothing redacted. */
export interface StoredEvent extends EventView {
  run_id: string;
}

/** Serialises a value that has a size limit. `what` names it in the error. */
export function encodeWithin(maxBytes: number, value: object, what: string): string {
  const json = stringifyJson(value);
  // A UTF-16 unit takes at most three bytes, so most values need no count.
  if (json.length * 3 > maxBytes && Buffer.byteLength(json) > maxBytes) {
    throw new TooLargeError(
      `${what} is larger than ${maxBytes / MIB} MiB. Shorten it, or store it elsewhere and send a reference.`,
    );
  }
  return json;
}

export function toLogged(event: EncodedEvent, index: number, createdAt: string): LoggedEvent {
  return {
    event_type: event.event_type,
    correlation_id: event.correlation_id,
    json: event.json,
    sequence_index: index,
    created_at: createdAt,
  };
}
