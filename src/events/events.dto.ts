import type { JsonObject } from '../domain/json.js';
import { LIMITS } from '../domain/limits.js';
import { EVENT_TYPE, EXPECTED, PLAIN_ID } from '../domain/values.js';
import { Normalize } from '../validation/check.js';
import {
  ANY_OBJECT,
  INTEGER,
  IsCursorIndex,
  IsIntBetween,
  IsList,
  IsListOf,
  IsPayloadsFlag,
  matching,
  Optional,
  orNull,
  TIME,
} from '../validation/decorators.js';
import { ApiProperty, ApiPropertyOptional } from '../validation/swagger.js';
import { encodeEvent } from './rules/stored-events.js';

export class NewEvent {
  @ApiProperty({
    pattern: EVENT_TYPE.source,
    description: "Any type but `run.*`, which is the server's own.",
  })
  event_type!: string;

  @ApiPropertyOptional(ANY_OBJECT) data?: JsonObject;
  @ApiPropertyOptional({ type: String, pattern: PLAIN_ID.source, nullable: true }) correlation_id?:
    string | null;
}

export class AppendRequest {
  @ApiProperty({ type: [NewEvent] })
  @IsList(1, LIMITS.eventsPerRequest)
  @Normalize((events: unknown[], path) => events.map((event, at) => encodeEvent(event, `${path}[${at}]`)))
  events!: NewEvent[];
}

export class Appended {
  @ApiProperty(INTEGER) first_sequence_index!: number;
  @ApiProperty(INTEGER) last_sequence_index!: number;
  @ApiProperty() cancel_requested!: boolean;
}

/** An event as a reader may see it. */
export class EventView {
  @ApiProperty(INTEGER) sequence_index!: number;
  @ApiProperty() event_type!: string;
  @ApiProperty(TIME) created_at!: string;
  @ApiProperty(orNull()) correlation_id!: string | null;
  @ApiProperty(ANY_OBJECT) data!: JsonObject;
}

/** A page of history. An empty page means the end, for now. */
export interface EventPage<Item = EventView> {
  items: Item[];
  next_cursor: number | null;
}

export class EventsQuery {
  @IsCursorIndex() after_sequence_index?: number;

  @Optional({ description: 'At most this many events; 100 by default.' })
  @IsIntBetween(1, LIMITS.pageItems)
  limit?: number;

  @Optional() @IsListOf(matching(EVENT_TYPE, EXPECTED.eventType), 1) event_type?: string[];
  @IsPayloadsFlag() include_payloads?: boolean;
}
