import type { Json, JsonObject } from '../domain/json.js';
import { LIMITS } from '../domain/limits.js';
import type { PauseKind } from '../domain/pause-kinds.js';
import {
  PAUSE_KINDS,
  PAUSE_OUTCOMES,
  TOOL_TARGETS,
  type PauseOutcome,
  type ToolTarget,
} from '../domain/vocabulary.js';
import { Run } from '../runs/runs.dto.js';
import {
  ANY_JSON,
  ANY_OBJECT,
  ID,
  INTEGER,
  IsName,
  IsNumberBetween,
  IsSeconds,
  Optional,
  orNull,
  TIME,
} from '../validation/decorators.js';
import { ApiProperty, ApiPropertyOptional } from '../validation/swagger.js';
import { CallAnswer } from './pauses.dto.js';

export class ClaimRequest {
  @Optional({ description: 'Wait this long for an answer; 0 by default.' })
  @IsNumberBetween(0, LIMITS.claimWaitS)
  wait_s?: number;

  @Optional({ description: "Replaces the run's lease." }) @IsSeconds() lease_s?: number;
}

export class ClaimNextRequest extends ClaimRequest {
  @IsName() agent_name!: string;
}

export class ClaimedCall extends CallAnswer {
  @ApiProperty() id!: string;
  @ApiProperty() name!: string;
  @ApiProperty({ enum: TOOL_TARGETS }) target!: ToolTarget;
  @ApiProperty(orNull(ANY_OBJECT)) params!: JsonObject | null;
  @ApiPropertyOptional(ANY_OBJECT) execution_params?: JsonObject;
  @ApiProperty() editable!: boolean;
}

export class ClaimedPause {
  @ApiProperty(ID) pause_id!: string;
  @ApiProperty({ enum: PAUSE_KINDS }) kind!: PauseKind;
  @ApiProperty({ enum: PAUSE_OUTCOMES.filter((outcome) => outcome !== 'cancelled') })
  outcome!: Exclude<PauseOutcome, 'cancelled'>;
  @ApiProperty(orNull()) answered_by!: string | null;
  @ApiProperty(TIME) answered_at!: string;
  @ApiProperty(orNull()) text!: string | null;
  @ApiProperty(ANY_JSON) checkpoint!: Json;
  @ApiProperty({ type: [ClaimedCall] }) tool_calls!: ClaimedCall[];
}

export class Claim {
  /** Send it in `Runfeed-Claim` with every write. */
  @ApiProperty(ID) claim_id!: string;
  @ApiProperty({ type: Run }) run!: Run;
  @ApiProperty({ type: ClaimedPause }) pause!: ClaimedPause;
  /** The lease now in force, the claim's own or the inherited one. */
  @ApiProperty(orNull(INTEGER)) lease_s!: number | null;
}
