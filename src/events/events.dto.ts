import type { JsonObject } from '../domain/json.js';
import { LIMITS } from '../domain/limits.js';
import { EVENT_TYPE, EXPECTED } from '../domain/values.js';
import { Problem } from '../http/problem.dto.js';
import { Normalize } from '../validation/check.js';
import {
  ANY_OBJECT,
  ID,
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

  @ApiPropertyOptional(orNull(ANY_OBJECT)) data?: JsonObject;
  @ApiPropertyOptional({ type: String, minLength: 1, maxLength: LIMITS.callIdChars, nullable: true })
  correlation_id?: string | null;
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

/** One run's part of a request that carries many. */
export class RunAppend {
  @ApiProperty(ID) run_id!: string;
  @ApiProperty({ ...ID, description: 'The `claim_id` of your start or claim.' }) claim_id!: string;

  @ApiPropertyOptional({
    type: 'integer',
    nullable: true,
    minimum: 1,
    maximum: LIMITS.sequenceIndex,
    description:
      'Goes with `events`. 1 for the first under a claim, and then one more each time. A retry repeats it.',
  })
  batch?: number;

  @ApiPropertyOptional({
    type: [NewEvent],
    nullable: true,
    minItems: 1,
    maxItems: LIMITS.eventsPerRequest,
    description: 'Without events, this is a heartbeat.',
  })
  events?: NewEvent[];
}

/** Only the list is checked here, because a bad entry fails alone. */
export class AppendManyRequest {
  @ApiProperty({ type: [RunAppend] }) @IsList(1, LIMITS.appendsPerRequest) appends!: RunAppend[];
}

/** Either `problem`, or what the run's own route would have answered. */
export class AppendResult {
  @ApiPropertyOptional(INTEGER) first_sequence_index?: number;
  @ApiPropertyOptional(INTEGER) last_sequence_index?: number;
  @ApiPropertyOptional() cancel_requested?: boolean;
  @ApiPropertyOptional({ type: Problem }) problem?: Problem;
}

export class AppendResults {
  /** One for each append, in their order. */
  @ApiProperty({ type: [AppendResult] }) results!: AppendResult[];
}

/** An event as a reader may see it. */
export class EventView {
  @ApiProperty(INTEGER) sequence_index!: number;
  @ApiProperty() event_type!: string;
  @ApiProperty(TIME) created_at!: string;
  /** Without `include_payloads`, one that is not a plain id is replaced by a stand-in, which is always the same for it. */
  @ApiProperty(orNull()) correlation_id!: string | null;
  @ApiProperty(ANY_OBJECT) data!: JsonObject;
}

export class EventViewPage {
  @ApiProperty({ type: [EventView] }) items!: EventView[];
  /** Pass it as `after_sequence_index`. */
  @ApiProperty(orNull(INTEGER)) next_cursor!: number | null;
  /** Whether the log goes on past what this page looked at. A page with `event_type` can be empty before the end. */
  @ApiProperty() has_more!: boolean;
}

/** A page of history. Only a false `has_more` means the end, for now. */
export interface EventPage<Item = EventView> extends Omit<EventViewPage, 'items'> {
  items: Item[];
}

export class EventsQuery {
  @IsCursorIndex() after_sequence_index?: number;

  @Optional({ description: 'At most this many events; 100 by default.' })
  @IsIntBetween(1, LIMITS.pageItems)
  limit?: number;

  @Optional() @IsListOf(matching(EVENT_TYPE, EXPECTED.eventType), 1) event_type?: string[];
  @IsPayloadsFlag() include_payloads?: boolean;
}
