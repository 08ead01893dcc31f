import { applyDecorators } from '@nestjs/common';
import { IsBoolean, IsDefined, IsString, MaxLength } from 'class-validator';
import { InvalidArgumentError, PauseIdRequiredError } from '../domain/errors.js';
import type { Json } from '../domain/json.js';
import { encodeWithin, LIMITS } from '../domain/limits.js';
import { NullIsAbsent } from '../validation/check.js';
import {
  IsArguments,
  IsCallId,
  IsId,
  IsJson,
  IsNestedList,
  Optional,
  OptionalOrNull,
} from '../validation/decorators.js';
import { ApiProperty } from '../validation/swagger.js';
import type { Arguments } from './pauses.dto.js';

const IsReason = () =>
  applyDecorators(
    MaxLength(LIMITS.reasonChars, {
      message: `$property must be a string of at most ${LIMITS.reasonChars} characters`,
    }),
    ApiProperty({ maxLength: LIMITS.reasonChars }),
  );

export class ResumeRequest {
  @ApiProperty({ description: 'The `pause_id` of the pause that the person saw.' })
  @IsDefined({ context: { Refusal: PauseIdRequiredError } })
  @IsId()
  expected_pause_id!: string;

  static verify(answer: ResumeRequest): void {
    encodeWithin(LIMITS.eventBytes, answer, 'The answer');
  }
}

export class Decision {
  @IsCallId() call_id!: string;
  @ApiProperty() @IsBoolean() approved!: boolean;
  @OptionalOrNull() @IsReason() reason?: string;

  @Optional({
    description: 'Replaces the arguments of an `editable` call. Leave its `locked_fields` as they are.',
  })
  @IsArguments()
  params?: Arguments;

  static verify({ params, approved }: Decision): void {
    if (params !== undefined && !approved)
      throw new InvalidArgumentError('decisions may hold params only for an approved call.');
  }
}

export class ApprovalRequest extends ResumeRequest {
  @OptionalOrNull({ description: 'One decision for every call. Send this or `decisions`.' })
  @IsBoolean()
  approved?: boolean;

  @OptionalOrNull({ description: 'Goes with `approved`.' }) @IsReason() reason?: string;

  @OptionalOrNull({ description: 'One for each call.' })
  @IsNestedList(Decision, 1, LIMITS.callsPerPause)
  decisions?: Decision[];

  static override verify(answer: ApprovalRequest): void {
    const { approved, reason, decisions } = answer;
    if ((approved === undefined) === (decisions === undefined))
      throw new InvalidArgumentError('Send either approved or decisions.');
    if (decisions && reason !== undefined)
      throw new InvalidArgumentError('reason goes with approved; with decisions, give each its own reason.');
    super.verify(answer);
  }
}

export class InputRequest extends ResumeRequest {
  @OptionalOrNull({ description: 'Answers a question that has no `schema`.' }) @IsString() text?: string;
  @Optional({ description: 'Answers one that has, and must fit it.' }) @NullIsAbsent() @IsJson() value?: Json;

  static override verify(answer: InputRequest): void {
    if ((answer.text === undefined) === (answer.value === undefined))
      throw new InvalidArgumentError('Send either text or, if the question has a schema, value.');
    super.verify(answer);
  }
}

export class ToolResult {
  @IsCallId() call_id!: string;
  @ApiProperty() @IsBoolean() success!: boolean;
  @Optional() @IsJson() result?: Json;
  @Optional() @IsJson() error?: Json;
}

export class ToolResultsRequest extends ResumeRequest {
  @ApiProperty({ description: 'One for each call.' })
  @IsNestedList(ToolResult, 1, LIMITS.callsPerPause)
  results!: ToolResult[];
}
