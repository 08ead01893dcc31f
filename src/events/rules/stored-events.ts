import { ExactNumber, isJsonObject, type Json, type JsonObject } from '../../domain/json.js';
import { encodeWithin, LIMITS } from '../../domain/limits.js';
import { EVENT_TYPE, EXPECTED, isCallId, isJson } from '../../domain/values.js';
import { checkedId, refusal, unknownField } from '../../validation/check.js';
import type { EventView, Usage } from '../../wire.js';

/** An event on its way in. Its data is JSON text from here on, and is parsed again only to be redacted. */
export interface EncodedEvent {
  event_type: string;
  correlation_id: string | null;
  json: string;
  /** What it adds to its run's. */
  usage?: Required<Usage>;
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

const EVENT_FIELDS = ['event_type', 'data', 'correlation_id'];

/** Checked by hand: it runs for every event of every append, and class-validator costs more than storing one. */
export function encodeEvent(event: unknown, path: string): EncodedEvent {
  if (!isJsonObject(event)) throw refusal(path, 'an object');
  for (const key in event) {
    if (!EVENT_FIELDS.includes(key)) throw unknownField(key, EVENT_FIELDS, (field) => `${path}.${field}`);
  }
  const { event_type, correlation_id = null } = event;
  const data = event.data ?? {};
  if (typeof event_type !== 'string' || !EVENT_TYPE.test(event_type))
    throw refusal(`${path}.event_type`, EXPECTED.eventType);
  if (event_type.startsWith('run.'))
    throw refusal(`${path}.event_type`, 'outside "run.*", which only the server writes');
  if (correlation_id !== null && !isCallId(correlation_id))
    throw refusal(`${path}.correlation_id`, `null or ${EXPECTED.callId}`);
  if (!isJsonObject(data) || !isJson(data)) throw refusal(`${path}.data`, `an object of ${EXPECTED.json}`);
  const json = encodeWithin(LIMITS.eventBytes, data, path);
  return {
    event_type,
    correlation_id,
    json,
    usage: event_type === 'llm.completed' ? usageOf(data) : undefined,
  };
}

/** Anything but a number of a plausible size counts as 0, so that no event can spoil a sum. */
function usageOf({ input_tokens, output_tokens, cost_usd }: JsonObject): Required<Usage> {
  const figure = (value: Json | undefined) => {
    const isNumber = typeof value === 'number' || typeof value === 'bigint' || value instanceof ExactNumber;
    return isNumber && Math.abs(Number(value)) < 1e15 ? Number(value) : 0;
  };
  return {
    input_tokens: figure(input_tokens),
    output_tokens: figure(output_tokens),
    cost_usd: figure(cost_usd),
  };
}

/** About what holding it takes. */
export function charsOf({ json, correlation_id }: EncodedEvent): number {
  return json.length + (correlation_id?.length ?? 0);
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

const APPEND_FIELDS = ['run_id', 'claim_id', 'batch', 'events'];

/** One entry of a request for many runs, also checked by hand. */
export function encodeRunAppend(entry: unknown): {
  runId: string;
  claimId: string;
  batch?: number;
  events: EncodedEvent[];
} {
  if (!isJsonObject(entry)) throw refusal('An append', 'an object');
  for (const key in entry) if (!APPEND_FIELDS.includes(key)) throw unknownField(key, APPEND_FIELDS);
  const [runId, claimId] = [checkedId(entry.run_id, 'run_id'), checkedId(entry.claim_id, 'claim_id')];
  const { batch = null, events = null } = entry;
  if (batch === null && events === null) return { runId, claimId, events: [] };
  if (typeof batch !== 'number' || !Number.isInteger(batch) || batch < 1 || batch > LIMITS.sequenceIndex)
    throw refusal('batch', `a whole number from 1 to ${LIMITS.sequenceIndex}`);
  if (!Array.isArray(events) || events.length < 1 || events.length > LIMITS.eventsPerRequest)
    throw refusal('events', `a list of 1 to ${LIMITS.eventsPerRequest} items`);
  return {
    runId,
    claimId,
    batch,
    events: Array.from(events, (event, at) => encodeEvent(event, `events[${at}]`)),
  };
}
