import { IsBoolean, IsString } from 'class-validator';
import { InvalidArgumentError } from '../domain/errors.js';
import type { Json, JsonObject } from '../domain/json.js';
import { encodeWithin, LIMITS } from '../domain/limits.js';
import { isApproval, KIND_RULES, type PauseKind } from '../domain/pause-kinds.js';
import {
  PAUSE_KINDS,
  PAUSE_OUTCOMES,
  PAUSED_STATUSES,
  TOOL_TARGETS,
  type PausedStatus,
  type PauseOutcome,
  type ToolTarget,
} from '../domain/vocabulary.js';
import { Run } from '../runs/runs.dto.js';
import {
  ANY_JSON,
  ANY_OBJECT,
  ID,
  INTEGER,
  IsArguments,
  IsCallId,
  IsIntBetween,
  IsJson,
  IsListOf,
  IsName,
  IsNestedList,
  IsOneOf,
  IsPayloadsFlag,
  IsReader,
  IsSchema,
  IsSeconds,
  IsText,
  NON_NULL_JSON,
  Optional,
  OptionalOrNull,
  orNull,
  TIME,
} from '../validation/decorators.js';
import { IsLabelFilter } from '../validation/filters.js';
import { PageQuery } from '../validation/paging.dto.js';
import { ApiProperty, ApiPropertyOptional, ApiSchema, IntersectionType } from '../validation/swagger.js';
import { EscalationStep, GivenAnswer } from './approvals.dto.js';
import { assertInputSchema, assertQuestionSchema } from './schemas/index.js';

/** A call's arguments: usually an object, but some tools take one string. Null stands for hidden ones. */
export type Arguments = NonNullable<Json>;

export class ToolCall {
  @IsCallId() id!: string;
  @IsName() name!: string;

  @ApiProperty({ description: 'The arguments as the model sent them, or null if you do not have them.' })
  @IsJson()
  params!: Json;

  @Optional({ description: 'The real values, where they differ. Readers see them only for a client tool.' })
  @IsArguments()
  execution_params?: Arguments;

  @OptionalOrNull({ description: '`client` in a `client_tool` pause, otherwise `server`, by default.' })
  @IsOneOf(TOOL_TARGETS)
  target?: ToolTarget;

  @OptionalOrNull({ description: 'Whether an approver may replace the arguments.' })
  @IsBoolean()
  editable?: boolean;

  @OptionalOrNull({ description: 'A JSON Schema that an edit must fit, apart from its locked values.' })
  @IsSchema()
  input_schema?: JsonObject;
}

export class PauseRequest {
  @IsOneOf(PAUSE_KINDS) kind!: PauseKind;

  @OptionalOrNull({ description: '`approval` and `client_tool` need one or more.' })
  @IsNestedList(ToolCall, 0, LIMITS.callsPerPause)
  tool_calls?: ToolCall[];

  @OptionalOrNull({ description: '`input` needs one.' }) @IsString() question?: string;
  @OptionalOrNull({ description: 'Suggested answers.' }) @IsListOf(IsText) options?: string[];

  @OptionalOrNull({
    description: 'A flat JSON Schema. The question is then answered by a `value` that fits it.',
  })
  @IsSchema()
  schema?: JsonObject;

  @OptionalOrNull() @IsString() reason?: string;
  @OptionalOrNull() @IsString() message?: string;
  @OptionalOrNull() @IsSeconds() expires_in_s?: number;

  @Optional({ description: 'Only these may decide the approval. They become guests of the run.' })
  @IsListOf(IsReader, 1)
  approvers?: string[];

  @Optional({ description: "Bar the run's owner, its creator and yourself from deciding the approval." })
  @IsBoolean()
  exclude_owner?: boolean;

  @Optional({
    description: 'How many different people must approve; 1 by default. Above 1, no call is `editable`.',
  })
  @IsIntBetween(1, LIMITS.requiredApprovals)
  required_approvals?: number;

  @OptionalOrNull({ description: 'Adds to `approvers` while the approval stays open.' })
  @IsNestedList(EscalationStep, 0, LIMITS.escalationSteps)
  escalate?: EscalationStep[];

  @Optional({ description: "The worker's own state. It replaces the last, and only a claim returns it." })
  @IsJson()
  checkpoint?: Json;

  static verify(pause: PauseRequest): void {
    const { needs, answeredAs } = KIND_RULES[pause.kind];
    if (needs && !pause[needs]?.length)
      throw new InvalidArgumentError(`${needs} must not be empty for this kind of pause.`);
    const { tool_calls = [], question, options, schema, reason, message, approvers } = pause;
    const { required_approvals = 1, escalate = [], expires_in_s = Infinity } = pause;
    if (!isApproval(pause) && (approvers || pause.exclude_owner))
      throw new InvalidArgumentError('approvers and exclude_owner apply only to an approval.');
    if (!isApproval(pause) && (required_approvals > 1 || escalate.length > 0))
      throw new InvalidArgumentError('required_approvals and escalate apply only to an approval.');
    if (schema && answeredAs !== 'input')
      throw new InvalidArgumentError('schema applies only to a question. A call takes input_schema.');
    if (escalate.length > 0 && !approvers)
      throw new InvalidArgumentError('escalate needs approvers to add to. Name those who decide at first.');
    if (escalate.some(({ after_s }) => after_s >= expires_in_s))
      throw new InvalidArgumentError(
        'escalate has a step that would never come. Keep after_s below expires_in_s.',
      );
    const ids = tool_calls.map((call) => call.id);
    if (new Set(ids).size < ids.length) throw new InvalidArgumentError('tool_calls must have distinct ids.');
    // Each earlier answer names the calls again wherever the pause is shown.
    const answers = Array<string[]>(required_approvals - 1).fill(ids);
    encodeWithin(
      LIMITS.pauseBytes,
      { tool_calls, question, options, schema, reason, message, approvers, escalate, answers },
      'The pause, apart from its checkpoint,',
    );
    if (schema) assertQuestionSchema(schema, 'schema');
    for (const [at, { input_schema }] of tool_calls.entries())
      if (input_schema) assertInputSchema(input_schema, `tool_calls[${at}].input_schema`);
  }
}

/** What a pause asks, of whom, and until when. */
export class PauseTerms {
  @ApiProperty(ID) pause_id!: string;
  @ApiProperty({ enum: PAUSE_KINDS }) kind!: PauseKind;
  @ApiProperty(orNull()) question!: string | null;
  @ApiProperty(orNull({ type: [String] })) options!: string[] | null;
  /** What the `value` that answers the question must fit. Null where `text` answers it, or it is hidden. */
  @ApiProperty(orNull(ANY_OBJECT)) schema!: JsonObject | null;
  @ApiProperty(orNull()) reason!: string | null;
  @ApiProperty(orNull()) message!: string | null;
  /** Null when anyone with `runs:approve` who reaches the run may decide. */
  @ApiProperty(orNull({ type: [String] })) approvers!: string[] | null;
  @ApiProperty() exclude_owner!: boolean;
  @ApiProperty(INTEGER) required_approvals!: number;
  @ApiProperty(TIME) created_at!: string;
  @ApiProperty(orNull(TIME)) expires_at!: string | null;
}

export class PendingToolCall {
  @ApiProperty() id!: string;
  @ApiProperty() name!: string;
  @ApiProperty({ enum: TOOL_TARGETS }) target!: ToolTarget;
  @ApiProperty(ANY_JSON) params!: Json;
  @ApiProperty() args_hidden!: boolean;
  @ApiProperty() editable!: boolean;
  /** The paths in `params` that stand for other values, and that an edit must leave as they are. `""` is the whole of it. */
  @ApiProperty() locked_fields!: string[];
  /** What an edit must fit. Absent where the arguments are hidden. */
  @ApiPropertyOptional(ANY_OBJECT) input_schema?: JsonObject;
  /** True, in a pause that still waits, once someone has rejected this call. No later answer changes that. */
  @ApiPropertyOptional() rejected?: boolean;
  /** Where several people decide: who first rejected this call, even if their answer has since been dropped. */
  @ApiPropertyOptional() rejected_by?: string;
  /** Their display name at the time, if their credential had one. */
  @ApiPropertyOptional(orNull()) rejected_by_name?: string | null;
}

export class PendingPause extends PauseTerms {
  @ApiProperty(ID) run_id!: string;
  @ApiProperty({ enum: PAUSED_STATUSES }) status!: PausedStatus;
  @ApiProperty({ type: [PendingToolCall] }) pending_tool_calls!: PendingToolCall[];
  /** Those that count towards `required_approvals` so far, oldest first. */
  @ApiProperty({ type: [GivenAnswer] }) answers!: GivenAnswer[];
  /** True if one of them is yours. The view of an event, which readers share, never has it. */
  @ApiPropertyOptional() has_answered?: boolean;
  /** When the pause next escalates, and who then joins its approvers. */
  @ApiProperty(orNull(TIME)) escalates_at!: string | null;
  @ApiProperty(orNull({ type: [String] })) escalates_to!: string[] | null;
}

export class InboxItem {
  @ApiProperty({ type: Run }) run!: Run;
  @ApiProperty({ type: PendingPause }) pause!: PendingPause;
  @ApiProperty() can_answer!: boolean;
}

export class InboxQuery extends PageQuery {
  @Optional() @IsOneOf(PAUSE_KINDS) kind?: PauseKind;
  @Optional() @IsName() agent_name?: string;
  @Optional() @IsBoolean() can_answer?: boolean;

  @Optional({ description: '`name:value`. The run must have every one given.' })
  @IsListOf(IsLabelFilter, 1, LIMITS.labels)
  label?: string[];

  @Optional({ description: 'The exact name of one of its `pending_tool_calls`.' }) @IsName() tool?: string;
}

/** What an answer said about one call: a decision, or a client tool's result. */
export class CallAnswer {
  @ApiPropertyOptional() approved?: boolean;
  @ApiPropertyOptional(orNull()) reason?: string | null;
  /** Where present, what was approved: as it was typed or, in a claim, with the real values in place. */
  @ApiPropertyOptional(NON_NULL_JSON) edited_params?: Arguments;
  @ApiPropertyOptional() success?: boolean;
  @ApiPropertyOptional(ANY_JSON) result?: Json;
  @ApiPropertyOptional(ANY_JSON) error?: Json;
}

/** A call in the audit trail. `params` is null, and the answer absent, where the caller may not see them. */
@ApiSchema()
export class AuditedCall extends IntersectionType(PendingToolCall, CallAnswer) {}

/** How a pause ended. All null while it is active. */
export class PauseEnding {
  @ApiProperty(orNull({ enum: PAUSE_OUTCOMES })) outcome!: PauseOutcome | null;
  @ApiProperty(orNull()) answered_by!: string | null;
  @ApiProperty(orNull(ID)) answered_with_key_id!: string | null;
  @ApiProperty(orNull(TIME)) answered_at!: string | null;
}

/** A pause in the audit trail. */
export class AuditedPause extends IntersectionType(PauseTerms, PauseEnding) {
  /** The display name of `answered_by` at the time, if their credential had one. */
  @ApiProperty(orNull()) answered_by_name!: string | null;
  @ApiProperty(INTEGER) sequence_index!: number;
  @ApiProperty({ type: [AuditedCall] }) tool_calls!: AuditedCall[];
  @ApiProperty(orNull()) text!: string | null;
  @ApiProperty(ANY_JSON) value!: Json;
  /** Oldest first. An approval that expired or was cancelled keeps those that it had. */
  @ApiProperty({ type: [GivenAnswer] }) answers!: GivenAnswer[];
}

export class PausesQuery extends PageQuery {
  @IsPayloadsFlag() include_payloads?: boolean;
}
