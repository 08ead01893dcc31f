/** Who decides an approval, and what each of them said. */
import { ANSWER_OUTCOMES, type AnswerOutcome } from '../domain/vocabulary.js';
import { ID, IsListOf, IsReader, IsSeconds, orNull, TIME } from '../validation/decorators.js';
import { ApiProperty, ApiPropertyOptional } from '../validation/swagger.js';
import { ResumeRequest } from './answers.dto.js';

export class EscalationStep {
  @ApiProperty({ description: 'Counted from the start of the pause.' }) @IsSeconds() after_s!: number;

  @ApiProperty({ description: 'They join the approvers then, and become guests of the run.' })
  @IsListOf(IsReader, 1)
  approvers!: string[];
}

export class ApproversRequest extends ResumeRequest {
  @ApiProperty({ description: 'From now on, only these may decide the approval.' })
  @IsListOf(IsReader, 1)
  approvers!: string[];
}

export class GivenDecision {
  @ApiProperty() call_id!: string;
  @ApiProperty() approved!: boolean;
  /** Absent unless you may see past decisions. */
  @ApiPropertyOptional(orNull()) reason?: string | null;
}

/** One person's answer to a pause. */
export class GivenAnswer {
  @ApiProperty() answered_by!: string;
  /** Their display name at the time, if their credential had one. */
  @ApiProperty(orNull()) answered_by_name!: string | null;
  @ApiProperty(orNull(ID)) answered_with_key_id!: string | null;
  /** The subject who issued that key, and so could have used it. */
  @ApiProperty(orNull()) key_issued_by!: string | null;
  @ApiProperty(TIME) answered_at!: string;
  /** Of this answer alone. */
  @ApiProperty({ enum: ANSWER_OUTCOMES }) outcome!: AnswerOutcome;
  /** One for each call of an approval. Empty where you may not see the calls' arguments. */
  @ApiProperty({ type: [GivenDecision] }) decisions!: GivenDecision[];
}
