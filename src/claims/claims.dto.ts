import { IsBoolean } from 'class-validator';
import type { Json, JsonObject } from '../domain/json.js';
import { LIMITS } from '../domain/limits.js';
import type { PauseKind } from '../domain/pause-kinds.js';
import {
  CALL_PROGRESS,
  PAUSE_KINDS,
  PAUSE_OUTCOMES,
  TOOL_TARGETS,
  type CallProgress,
  type PauseOutcome,
  type ToolTarget,
} from '../domain/vocabulary.js';
import { GivenAnswer } from '../pauses/approvals.dto.js';
import { CallAnswer, type Arguments } from '../pauses/pauses.dto.js';
import { Run } from '../runs/runs.dto.js';
import { refusal } from '../validation/check.js';
import {
  ANY_JSON,
  ANY_OBJECT,
  ID,
  INTEGER,
  IsCallId,
  IsJson,
  IsListOf,
  IsName,
  IsNumberBetween,
  IsSeconds,
  NON_NULL_JSON,
  Optional,
  OptionalOrNull,
  orNull,
  TIME,
} from '../validation/decorators.js';
import { ApiProperty, ApiPropertyOptional } from '../validation/swagger.js';

export class ClaimRequest {
  @OptionalOrNull({ description: 'Wait this long for a run to be queued; 0 by default.' })
  @IsNumberBetween(0, LIMITS.waitS)
  wait_s?: number;

  @OptionalOrNull({ description: "Replaces the run's lease." }) @IsSeconds() lease_s?: number;
  @OptionalOrNull({ description: 'The lease of a run that has none.' }) @IsSeconds() default_lease_s?: number;

  @OptionalOrNull({
    description:
      "You heed each call's `progress` and a null `pause`. Only then do you get a run that was started queued, released or queued again.",
  })
  @IsBoolean()
  resumable?: boolean;

  @OptionalOrNull({ description: "Adds to the tool names that the run's views may show." })
  @IsListOf(IsName)
  tools?: string[];
}

export class ClaimNextRequest extends ClaimRequest {
  @IsName() agent_name!: string;
}

export class BulkClaimsRequest extends ClaimNextRequest {
  @ApiProperty({ description: 'One for each run that you have room for. Each makes a claim of its own.' })
  @IsListOf(IsName, 1, LIMITS.bulkEntries)
  idempotency_keys!: string[];

  static verify({ idempotency_keys: keys }: BulkClaimsRequest): void {
    if (new Set(keys).size < keys.length) throw refusal('idempotency_keys', 'all different');
  }
}

export class CheckpointRequest {
  @ApiProperty({ description: "The worker's own state. Null deletes it." }) @IsJson() checkpoint!: Json;
}

export class ReleaseRequest {
  @Optional({ description: 'Replaces the last checkpoint.' }) @IsJson() checkpoint?: Json;
}

export class AskAgainRequest {
  @ApiProperty({ description: 'Approved calls of the last pause.' })
  @IsListOf(IsCallId, 1, LIMITS.callsPerPause)
  call_ids!: string[];
}

export class ClaimedCall extends CallAnswer {
  @ApiProperty() id!: string;
  @ApiProperty() name!: string;
  @ApiProperty({ enum: TOOL_TARGETS }) target!: ToolTarget;
  @ApiProperty(ANY_JSON) params!: Json;
  @ApiPropertyOptional(NON_NULL_JSON) execution_params?: Arguments;
  @ApiProperty() editable!: boolean;
  @ApiPropertyOptional(ANY_OBJECT) input_schema?: JsonObject;
  /** From the `tool.started` and `tool.completed` events with its id since it was answered. A `started` call is in doubt. */
  @ApiProperty({ enum: CALL_PROGRESS }) progress!: CallProgress;
  /** The data of that `tool.completed`, for as many calls as fit in 4 MiB. */
  @ApiPropertyOptional(ANY_OBJECT) recorded?: JsonObject;
  /** It was in doubt, and this is the answer to asking again. So it may have run, even if it is not approved now. */
  @ApiPropertyOptional() asked_again?: boolean;
}

export class ClaimedPause {
  @ApiProperty(ID) pause_id!: string;
  @ApiProperty({ enum: PAUSE_KINDS }) kind!: PauseKind;
  @ApiProperty({ enum: PAUSE_OUTCOMES.filter((outcome) => outcome !== 'cancelled') })
  outcome!: Exclude<PauseOutcome, 'cancelled'>;
  @ApiProperty(orNull()) answered_by!: string | null;
  @ApiProperty(TIME) answered_at!: string;
  @ApiProperty(orNull()) text!: string | null;
  /** In place of `text`, for a question that had a `schema`. */
  @ApiProperty(ANY_JSON) value!: Json;
  /** Who said what. Act on each call's own `approved`: an approval can expire with some answers given. */
  @ApiProperty({ type: [GivenAnswer] }) answers!: GivenAnswer[];
  /** The checkpoint that came with the pause, or null once another has replaced it. */
  @ApiProperty(ANY_JSON) checkpoint!: Json;
  @ApiProperty({ type: [ClaimedCall] }) tool_calls!: ClaimedCall[];
}

export class Claim {
  /** Send it in `Runfeed-Claim` with every write. */
  @ApiProperty(ID) claim_id!: string;
  @ApiProperty({ type: Run }) run!: Run;
  @ApiProperty(INTEGER) attempt!: number;
  @ApiProperty(ANY_JSON) input!: Json;
  /** The latest one, or null. */
  @ApiProperty(ANY_JSON) checkpoint!: Json;
  /** The last pause, with its answer. Only a `resumable` claim gets a run that has had none. */
  @ApiProperty(orNull({ type: ClaimedPause })) pause!: ClaimedPause | null;
  /** The lease now in force, the claim's own or the inherited one. */
  @ApiProperty(orNull(INTEGER)) lease_s!: number | null;
}

/** What a request wins: unless it may be `resumable`, the claim has a pause. */
export type ClaimFor<Request> = 'resumable' extends keyof Request ? Claim : Claim & { pause: ClaimedPause };
