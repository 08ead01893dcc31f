import { encodeWithin, type EncodedEvent } from '../events.js';
import { isJsonObject, type JsonObject } from '../json.js';
import { LIMITS } from '../limits.js';
import type * as wire from '../wire.js';
import { pageLimit } from './paging.js';
import {
  decimal,
  eventType,
  flag,
  id,
  jsonObject,
  listOf,
  nullable,
  sequenceIndex,
  type Rule,
} from './rules.js';
import { Field, OptionalField, refuse, refuseUnknown } from './shape.js';

const EVENT_FIELDS = ['event_type', 'data', 'correlation_id'];
const correlationId = nullable(id);

/** Checked by hand, not as a shape: it runs for every event of every append, and class-validator costs more than storing it. */
const newEvent: Rule = {
  expects: 'an object',
  accepts: isJsonObject,
  schema: {
    title: 'NewEvent',
    type: 'object',
    additionalProperties: false,
    required: ['event_type'],
    properties: {
      event_type: { ...eventType.schema, description: "Any type but `run.*`, which is the server's own." },
      data: jsonObject.schema,
      correlation_id: correlationId.schema,
    },
  },
  normalize(event: JsonObject, path): EncodedEvent {
    for (const key in event) {
      if (!EVENT_FIELDS.includes(key)) throw refuseUnknown(key, EVENT_FIELDS, (field) => `${path}.${field}`);
    }
    const { event_type, data = {}, correlation_id = null } = event as unknown as wire.NewEvent;
    if (!eventType.accepts(event_type)) throw refuse(`${path}.event_type`, eventType);
    if (event_type.startsWith('run.'))
      throw refuse(`${path}.event_type`, { expects: 'outside "run.*", which only the server writes' });
    if (!correlationId.accepts(correlation_id)) throw refuse(`${path}.correlation_id`, correlationId);
    if (!jsonObject.accepts(data)) throw refuse(`${path}.data`, jsonObject);
    return { event_type, correlation_id, json: encodeWithin(LIMITS.eventBytes, data, path) };
  },
};

export class AppendRequest implements wire.AppendRequest {
  @Field(listOf(newEvent, 1, LIMITS.eventsPerRequest))
  events!: EncodedEvent[];
}

const AFTER = { description: 'Start after this event. Without it, start at the first.' };
export const INCLUDE_PAYLOADS = { description: 'Show everything as stored. Needs `runs:payloads`.' };

export class EventsQuery implements wire.EventsQuery {
  @OptionalField(sequenceIndex, AFTER)
  after_sequence_index?: number;

  @OptionalField(pageLimit, { description: 'At most this many events; 100 by default.' })
  limit: number = LIMITS.defaultPageItems;

  @OptionalField(listOf(eventType, 1))
  event_type?: string[];

  @OptionalField(flag, INCLUDE_PAYLOADS)
  include_payloads?: boolean;
}

export class ActivityQuery implements wire.ActivityQuery {
  @OptionalField(decimal(0.1, LIMITS.feedDurationS), {
    description:
      'End the feed after this long, up to the configured limit. Swagger UI shows nothing until a feed ends.',
    example: 3,
  })
  max_duration_s?: number;
}

export class LiveQuery extends ActivityQuery implements wire.LiveQuery {
  @OptionalField(sequenceIndex, AFTER)
  after_sequence_index?: number;

  @OptionalField(flag, INCLUDE_PAYLOADS)
  include_payloads?: boolean;
}
