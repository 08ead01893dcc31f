import { IsBoolean } from 'class-validator';
import type { Json } from '../domain/json.js';
import { encodeWithin, LIMITS } from '../domain/limits.js';
import { areLabels, isLabelFilter, parseInstant } from '../domain/values.js';
import {
  RUN_STATUSES,
  TERMINAL_STATUSES,
  type RunStatus,
  type TerminalStatus,
} from '../domain/vocabulary.js';
import { Normalize } from '../validation/check.js';
import {
  constraint,
  ID,
  INTEGER,
  IsId,
  IsJson,
  IsListOf,
  IsName,
  IsOneOf,
  IsReader,
  IsSeconds,
  Nullable,
  oneOf,
  Optional,
  orNull,
  TIME,
} from '../validation/decorators.js';
import { PageQuery } from '../validation/paging.dto.js';
import { ApiProperty, ApiPropertyOptional } from '../validation/swagger.js';

const AreLabels = constraint(
  `an object of at most ${LIMITS.labels} strings; names (without ":") and values have at most 255 characters, with no NUL or lone surrogate`,
  areLabels,
  {
    type: 'object',
    additionalProperties: { type: 'string', maxLength: LIMITS.nameChars },
    maxProperties: LIMITS.labels,
  },
);
const IsLabelFilter = constraint('"name:value"', isLabelFilter, { type: 'string', pattern: ':' });
const IsInstant = constraint(
  'an ISO 8601 date, or a time with its zone, such as 2027-01-31 or 2027-01-31T09:30:00Z',
  (value) => typeof value === 'string' && parseInstant(value) !== undefined,
  TIME,
);
const toIso = (instant: string) => parseInstant(instant)?.toISOString();

export class Run {
  @ApiProperty(ID) run_id!: string;
  @ApiProperty(orNull()) tenant_id!: string | null;
  @ApiProperty() agent_name!: string;
  @ApiProperty({ enum: RUN_STATUSES }) status!: RunStatus;
  @ApiProperty() owner_id!: string;
  @ApiProperty() shared_with!: string[];
  @ApiProperty({ type: 'object', additionalProperties: { type: 'string' } }) labels!: Record<string, string>;
  @ApiProperty(orNull()) request_id!: string | null;
  @ApiProperty(orNull(ID)) parent_run_id!: string | null;
  /** The active pause, or null. */
  @ApiProperty(orNull(ID)) pause_id!: string | null;
  @ApiProperty() cancel_requested!: boolean;
  @ApiProperty(INTEGER) last_sequence_index!: number;
  @ApiProperty(TIME) created_at!: string;
  @ApiProperty(TIME) updated_at!: string;
}

export class StartedRun extends Run {
  /** For the worker that is to execute the run. A repeated `request_id` gets it only with the first `Idempotency-Key`. */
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

  @Optional({ description: 'Your own id for the work. Repeating the request returns the same run.' })
  @IsName()
  request_id?: string;

  @Optional({ description: 'The caller, by default.' })
  @IsName()
  owner_id?: string;

  @Optional() @IsListOf(IsReader) shared_with?: string[];

  @Optional({ description: 'Tool names that views may show; any other reads `<unknown_tool>`.' })
  @IsListOf(IsName)
  tools?: string[];

  @Optional() @AreLabels() labels?: Record<string, string>;
  @Optional() @IsId() parent_run_id?: string;

  @Optional({ description: 'End the run as `worker_lost` after this long with no write or heartbeat.' })
  @IsSeconds()
  lease_s?: number;

  @Optional({ description: 'Stored as a payload of `run.started`.' })
  @IsJson()
  input?: Json;

  static verify({ input }: CreateRunRequest): void {
    encodeWithin(LIMITS.eventBytes, { input }, 'input');
  }
}

export class RunsQuery extends PageQuery {
  @Optional() @IsListOf(oneOf(RUN_STATUSES), 1) status?: RunStatus[];
  @Optional() @IsName() agent_name?: string;
  @Optional() @IsName() owner_id?: string;
  @Optional() @IsName() request_id?: string;
  @Optional() @IsId() parent_run_id?: string;

  @Optional({ description: '`name:value`. A run must have every one given.' })
  @IsListOf(IsLabelFilter, 1, LIMITS.labels)
  label?: string[];

  @Optional() @IsInstant() @Normalize(toIso) created_after?: string;
  @Optional() @IsInstant() @Normalize(toIso) created_before?: string;

  @Optional({ description: "Narrows the caller's tenant scope; it never widens it." })
  @IsName()
  tenant_id?: string;
}

export class AccessRequest {
  @IsName() owner_id!: string;

  @ApiProperty({ description: 'Replaces the whole list.' })
  @IsListOf(IsReader)
  shared_with!: string[];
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
  @Optional({ description: 'End a running run at once, instead of asking its worker to.' })
  @IsBoolean()
  force?: boolean;
}
