/**
 * The events that every target is sent. An event's text is a marker, a 12-digit number and prose that
 * depends on the number. Numbers count up from a base that is unique to the run, so a reader can tell a
 * lost, repeated, reordered, misrouted or altered event from the bytes alone, without parsing JSON.
 */
export const EVENT_BYTES = 200;
const MAX_EVENTS_PER_RUN = 10_000_000;
/** Appears nowhere else in any target's stream. */
export const MARKER = '~'.charCodeAt(0);

const DIGITS = 12;
const ZERO = '0'.charCodeAt(0);
const QUOTE = '"'.charCodeAt(0);

export const deltaEvent = (text) => ({ event_type: 'message.delta', data: { message_id: 'm1', text } });

export const TEXT_BYTES = EVENT_BYTES - JSON.stringify(deltaEvent('')).length;
/** The text and its closing quote. */
export const RECORD_BYTES = TEXT_BYTES + 1;
const PROSE_BYTES = TEXT_BYTES - 1 - DIGITS;
const PROSE_OFFSETS = 4093;

const WORDS = 'the agent read order refund customer policy and found that it should ask for approval'.split(
  ' ',
);
let seed = 1;
const nextWord = () => WORDS[(seed = (seed * 48271) % 2147483647) % WORDS.length];
const prose = Buffer.from(Array.from({ length: PROSE_OFFSETS }, nextWord).join(' '));

export const viewOf = (buffer) => new DataView(buffer.buffer, buffer.byteOffset, buffer.length);
const proseView = viewOf(prose);

let runs = 0;
/** The number of a new run's first event. */
export const newBase = () => runs++ * MAX_EVENTS_PER_RUN;

export function writeText(buffer, at, number) {
  buffer[at] = MARKER;
  for (let i = DIGITS, rest = number; i > 0; i--, rest = Math.floor(rest / 10)) {
    buffer[at + i] = ZERO + (rest % 10);
  }
  const from = number % PROSE_OFFSETS;
  prose.copy(buffer, at + 1 + DIGITS, from, from + PROSE_BYTES);
}

/** Whether the record at `at` is exactly the text of event `number`. */
export function isRecord(view, at, number) {
  let found = 0;
  for (let i = 1; i <= DIGITS; i++) found = found * 10 + view.getUint8(at + i) - ZERO;
  const start = at + 1 + DIGITS;
  const from = number % PROSE_OFFSETS;
  const last = PROSE_BYTES - 4;
  let difference = view.getInt32(start + last, true) ^ proseView.getInt32(from + last, true);
  for (let i = 0; i < last; i += 4) {
    difference |= view.getInt32(start + i, true) ^ proseView.getInt32(from + i, true);
  }
  return found === number && difference === 0 && view.getUint8(at + TEXT_BYTES) === QUOTE;
}
