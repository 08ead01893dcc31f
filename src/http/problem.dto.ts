import { ERROR_STATUS, RUN_STATUSES, type ErrorCode, type RunStatus } from '../domain/vocabulary.js';
import { INTEGER } from '../validation/decorators.js';
import { ApiProperty, ApiPropertyOptional } from '../validation/swagger.js';

/** An RFC 9457 problem: the body of every error. */
export class Problem {
  @ApiProperty() type!: string;
  @ApiProperty() title!: string;
  @ApiProperty(INTEGER) status!: number;
  @ApiProperty({ enum: Object.keys(ERROR_STATUS) }) code!: ErrorCode;
  @ApiProperty() detail!: string;
  /** With `claim_lost` and `run_finished`: where the run stands. */
  @ApiPropertyOptional({ enum: RUN_STATUSES }) run_status?: RunStatus;
}
