import { IsBoolean } from 'class-validator';
import { InvalidArgumentError } from '../domain/errors.js';
import type { Json } from '../domain/json.js';
import { encodeWithin, LIMITS } from '../domain/limits.js';
import { areLabelChanges, areLabels } from '../domain/values.js';
import {
  FAILURE_REASONS,
  RUN_STATUSES,
  TERMINAL_STATUSES,
  type FailureReason,
  type RunStatus,
  type TerminalStatus,
} from '../domain/vocabulary.js';
import { Normalize } from '../validation/check.js';
import {
  ANY_JSON,
  constraint,
  ID,
  INTEGER,
  IsId,
  IsIntBetween,
  IsJson,
  IsListOf,
  IsName,
  IsNumberBetween,
  IsOneOf,
  IsReader,
  IsSeconds,
  Nullable,
  oneOf,
  Optional,
  OptionalOrNull,
  orNull,
  TIME,
} from '../validation/decorators.js';
import { IsInstant, IsLabelFilter, toIso } from '../validation/filters.js';
import { IsPageCursor, IsPageLimit, type PageQuery } from '../validation/paging.dto.js';
import { ApiProperty, ApiPropertyOptional } from '../validation/swagger.js';

const AreLabels = constraint(
  `an object of at most ${LIMITS.labels} strings; names (without ":") and values have at most ${LIMITS.nameChars} characters, with no NUL or lone surrogate`,
  areLabels,
  {
    type: 'object',
    additionalProperties: { type: 'string', maxLength: LIMITS.nameChars },
    maxProperties: LIMITS.labels,
  },
);
const AreLabelChanges = constraint(
  `an object of at most ${2 * LIMITS.labels} strings or nulls; names (without ":") and values have at most ${LIMITS.nameChars} characters, with no NUL or lone surrogate`,
  areLabelChanges,
  {
    type: 'object',
    additionalProperties: { type: 'string', nullable: true, maxLength: LIMITS.nameChars },
    maxProperties: 2 * LIMITS.labels,
  },
);

/** The sums of a run's `llm.completed` events. A figure that their view rule hides is absent. */
export class Usage {
  @ApiPropertyOptional() input_tokens?: number;
  @ApiPropertyOptional() output_tokens?: number;
  @ApiPropertyOptional() cost_usd?: number;
}

export class Run {
  @ApiProperty(ID) run_id!: string;
  @ApiProperty(orNull()) tenant_id!: string | null;
  @ApiProperty() agent_name!: string;
  @ApiProperty({ enum: RUN_STATUSES }) status!: RunStatus;
  @ApiProperty() owner_id!: string;
  @ApiProperty() created_by!: string;
  @ApiProperty() shared_with!: string[];
  @ApiProperty({ type: 'object', additionalProperties: { type: 'string' } }) labels!: Record<string, string>;
  @ApiProperty(orNull()) request_id!: string | null;
  @ApiProperty(orNull(ID)) parent_run_id!: string | null;
  /** If so, the group `agent:<agent_name>` reaches it too. */
  @ApiProperty() started_queued!: boolean;
  /** The active pause, or null. */
  @ApiProperty(orNull(ID)) pause_id!: string | null;
  @ApiProperty() cancel_requested!: boolean;
  @ApiProperty(INTEGER) last_sequence_index!: number;
  /** From 1. It rises each time that the run is queued again after its lease ran out. */
  @ApiProperty(INTEGER) attempt!: number;
  /** Set where Runfeed itself ended the run as `error`. */
  @ApiProperty(orNull({ enum: FAILURE_REASONS })) failure_reason!: FailureReason | null;
  @ApiProperty({ type: Usage }) usage!: Usage;
  @ApiProperty(TIME) created_at!: string;
  @ApiProperty(TIME) updated_at!: string;
  @ApiProperty(orNull(TIME)) finished_at!: string | null;
}

export class StartedRun extends Run {
  /** For the worker that is to execute the run. A queued run has none, and a repeated `request_id` gets it only with the first `Idempotency-Key`. */
  @ApiPropertyOptional(ID) claim_id?: string;
}

export class Heartbeat {
  @ApiProperty() cancel_requested!: boolean;
}

export class CreateRunRequest {
  @IsName() agent_name!: string;

  @Optional({ description: 'Required of an all-tenant caller; null for an untenanted run.' })
  @Nullable()
  @IsName()
  tenant_id?: string | null;

  @OptionalOrNull({ description: 'Your own id for the work. Repeating the request returns the same run.' })
  @IsName()
  request_id?: string;

  @OptionalOrNull({ description: 'The caller, by default.' })
  @IsName()
  owner_id?: string;

  @OptionalOrNull() @IsListOf(IsReader) shared_with?: string[];

  @OptionalOrNull({ description: 'Tool names that views may show; any other reads `<unknown_tool>`.' })
  @IsListOf(IsName)
  tools?: string[];

  @OptionalOrNull() @AreLabels() labels?: Record<string, string>;
  @OptionalOrNull() @IsId() parent_run_id?: string;

  @OptionalOrNull({ description: 'Count its worker as lost after this long with no write or heartbeat.' })
  @IsSeconds()
  lease_s?: number;

  @OptionalOrNull({
    description: 'How many workers it may lose before it ends as `worker_lost`; 1 by default.',
  })
  @IsIntBetween(1, LIMITS.attempts)
  max_attempts?: number;

  @OptionalOrNull({
    description: "Leave the work to one of the agent's workers, instead of doing it yourself.",
  })
  @IsBoolean()
  queued?: boolean;

  @OptionalOrNull({
    description: 'End a queued run as `not_started` if nobody has claimed it after this long.',
  })
  @IsSeconds()
  start_by_s?: number;

  @Optional({ description: 'Stored as a payload of `run.started`, and given to each claim.' })
  @IsJson()
  input?: Json;

  static verify({ input, queued, start_by_s }: CreateRunRequest): void {
    if (start_by_s !== undefined && !queued)
      throw new InvalidArgumentError('start_by_s applies only with queued: true.');
    encodeWithin(LIMITS.eventBytes, { input }, 'input');
  }
}

/** What the run list and the statistics select runs by. */
export class RunFilterQuery {
  @Optional() @IsListOf(oneOf(RUN_STATUSES), 1) status?: RunStatus[];
  @Optional() @IsName() agent_name?: string;
  @Optional() @IsName() owner_id?: string;
  @Optional() @IsName() request_id?: string;
  @Optional() @IsId() parent_run_id?: string;
  @Optional() @IsOneOf(FAILURE_REASONS) failure_reason?: FailureReason;

  @Optional({ description: '`name:value`. A run must have every one given.' })
  @IsListOf(IsLabelFilter, 1, LIMITS.labels)
  label?: string[];

  @Optional() @IsInstant() @Normalize(toIso) created_after?: string;
  @Optional() @IsInstant() @Normalize(toIso) created_before?: string;

  @Optional({ description: "Narrows the caller's tenant scope; it never widens it." })
  @IsName()
  tenant_id?: string;
}

export class RunsQuery extends RunFilterQuery implements PageQuery {
  @IsPageCursor() cursor?: string;
  @IsPageLimit() limit?: number;
}

export class AccessRequest {
  @IsName() owner_id!: string;

  @ApiProperty({ description: 'Replaces the whole list.' })
  @IsListOf(IsReader)
  shared_with!: string[];
}

export class LabelsRequest {
  @ApiProperty({ description: 'Sets these and keeps the others. A null removes one.' })
  @AreLabelChanges()
  labels!: Record<string, string | null>;
}

export class ResultQuery {
  @Optional({ description: 'Wait this long for the run to end; 0 by default.' })
  @IsNumberBetween(0, LIMITS.waitS)
  wait_s?: number;
}

export class RunResult {
  @ApiProperty({ enum: TERMINAL_STATUSES }) status!: TerminalStatus;
  @ApiProperty(ANY_JSON) output!: Json;
  @ApiProperty(orNull({ enum: FAILURE_REASONS })) failure_reason!: FailureReason | null;
  /** Only for `runs:payloads`. */
  @ApiPropertyOptional(ANY_JSON) error?: Json;
}

const LAST_PAYLOAD = { description: 'Stored as a payload of the last event.' };

export class FinishRequest {
  @IsOneOf(TERMINAL_STATUSES) status!: TerminalStatus;
  @Optional(LAST_PAYLOAD) @IsJson() output?: Json;
  @Optional(LAST_PAYLOAD) @IsJson() error?: Json;

  static verify({ output, error }: FinishRequest): void {
    encodeWithin(LIMITS.eventBytes, { output, error }, 'output with error');
  }
}

export class CancelRequest {
  @OptionalOrNull({ description: 'End a running run at once, instead of asking its worker to.' })
  @IsBoolean()
  force?: boolean;
}
