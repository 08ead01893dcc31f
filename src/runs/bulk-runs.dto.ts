import { LIMITS } from '../domain/limits.js';
import { ID, IsList, IsListOf, IsNumberBetween, IsUuid, OptionalOrNull } from '../validation/decorators.js';
import { ApiProperty, ApiPropertyOptional } from '../validation/swagger.js';
import { CreateRunRequest, FinishRequest } from './runs.dto.js';

/** Only the list is checked here, because a bad entry fails alone. */
export class BulkStartsRequest {
  @ApiProperty({ type: [CreateRunRequest], description: 'Each has `queued: true`.' })
  @IsList(1, LIMITS.bulkEntries)
  starts!: CreateRunRequest[];
}

/** A finish, with what its own route takes in the path and the headers. */
export class RunFinish extends FinishRequest {
  @ApiProperty(ID) run_id!: string;
  @ApiProperty({ ...ID, description: 'The `claim_id` of your start or claim.' }) claim_id!: string;
  @ApiPropertyOptional({ type: String, nullable: true }) idempotency_key?: string | null;
}

/** Only the list is checked here, because a bad entry fails alone. */
export class BulkFinishesRequest {
  @ApiProperty({ type: [RunFinish] }) @IsList(1, LIMITS.bulkEntries) finishes!: RunFinish[];
}

export class BulkResultsRequest {
  @IsListOf(IsUuid, 1, LIMITS.bulkEntries) run_ids!: string[];

  @OptionalOrNull({ description: 'Wait this long for any of them to end; 0 by default.' })
  @IsNumberBetween(0, LIMITS.waitS)
  wait_s?: number;
}
