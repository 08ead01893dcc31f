import { InvalidArgumentError, PauseIdRequiredError } from '../errors.js';
import { encodeWithin } from '../events.js';
import type { Json, JsonObject } from '../json.js';
import { LIMITS } from '../limits.js';
import type * as wire from '../wire.js';
import { flag, json, jsonObject, listOf, name, text, textUpTo, uuid } from './rules.js';
import { Field, objectOf, OptionalField } from './shape.js';

/** Short, because the reason of a whole approval is kept with each of its calls. */
const reason = textUpTo(4_000);

export class ResumeRequest implements wire.ResumeRequest {
  @Field(uuid, {
    description: 'The `pause_id` of the pause that the person saw.',
    missing: PauseIdRequiredError,
  })
  expected_pause_id!: string;

  verify(): void {
    encodeWithin(LIMITS.eventBytes, this, 'The answer');
  }
}

class Decision implements wire.Decision {
  @Field(name)
  call_id!: string;

  @Field(flag)
  approved!: boolean;

  @OptionalField(reason)
  reason?: string;

  @OptionalField(jsonObject, {
    description: 'Replaces the arguments of an `editable` call. Leave its `locked_fields` as they are.',
  })
  params?: JsonObject;

  verify(): void {
    if (this.params && !this.approved)
      throw new InvalidArgumentError('decisions may hold params only for an approved call.');
  }
}

export class ApprovalRequest extends ResumeRequest implements wire.ApprovalRequest {
  @OptionalField(flag, { description: 'One decision for every call. Send this or `decisions`.' })
  approved?: boolean;

  @OptionalField(reason, { description: 'Goes with `approved`.' })
  reason?: string;

  @OptionalField(listOf(objectOf(Decision), 1, LIMITS.callsPerPause), { description: 'One for each call.' })
  decisions?: Decision[];

  override verify(): void {
    if ((this.approved === undefined) === (this.decisions === undefined)) {
      throw new InvalidArgumentError('Send either approved or decisions.');
    }
    if (this.decisions && this.reason !== undefined) {
      throw new InvalidArgumentError('reason goes with approved; with decisions, give each its own reason.');
    }
    super.verify();
  }
}

export class InputRequest extends ResumeRequest implements wire.InputRequest {
  @Field(text)
  text!: string;
}

class ToolResult implements wire.ToolResult {
  @Field(name)
  call_id!: string;

  @Field(flag)
  success!: boolean;

  @OptionalField(json)
  result?: Json;

  @OptionalField(json)
  error?: Json;
}

export class ToolResultsRequest extends ResumeRequest implements wire.ToolResultsRequest {
  @Field(listOf(objectOf(ToolResult), 1, LIMITS.callsPerPause), { description: 'One for each call.' })
  results!: ToolResult[];
}
