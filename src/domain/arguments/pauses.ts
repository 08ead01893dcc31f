import { InvalidArgumentError } from '../errors.js';
import { encodeWithin } from '../events.js';
import type { Json, JsonObject } from '../json.js';
import { LIMITS } from '../limits.js';
import * as wire from '../wire.js';
import { INCLUDE_PAYLOADS } from './events.js';
import { PageQuery } from './paging.js';
import {
  decimal,
  durationS,
  flag,
  json,
  jsonObject,
  listOf,
  name,
  nullable,
  oneOf,
  reader,
  text,
} from './rules.js';
import { Field, objectOf, OptionalField } from './shape.js';

class ToolCall implements wire.ToolCall {
  @Field(name)
  id!: string;

  @Field(name)
  name!: string;

  @Field(nullable(jsonObject), {
    description: 'The arguments as the model sent them, or null if you do not have them.',
  })
  params!: JsonObject | null;

  @OptionalField(jsonObject, {
    description: 'The real values, where they differ. Readers see them only for a client tool.',
  })
  execution_params?: JsonObject;

  @OptionalField(oneOf(wire.TOOL_TARGETS), {
    description: '`client` in a `client_tool` pause, otherwise `server`, by default.',
  })
  target?: wire.ToolTarget;

  @OptionalField(flag, { description: 'Whether an approver may replace the arguments.' })
  editable?: boolean;
}

export class PauseRequest implements wire.PauseRequest {
  @Field(oneOf(wire.PAUSE_KINDS))
  kind!: wire.PauseKind;

  @OptionalField(listOf(objectOf(ToolCall), 0, LIMITS.callsPerPause), {
    description: '`approval` and `client_tool` need one or more.',
  })
  tool_calls: ToolCall[] = [];

  @OptionalField(text, { description: '`input` needs one.' })
  question?: string;

  @OptionalField(listOf(text), { description: 'Suggested answers.' })
  options?: string[];

  @OptionalField(text)
  reason?: string;

  @OptionalField(text)
  message?: string;

  @OptionalField(durationS)
  expires_in_s?: number;

  @OptionalField(listOf(reader, 1), {
    description: 'Only these may decide the approval. They become guests of the run.',
  })
  approvers?: string[];

  @OptionalField(flag, {
    description: "Bar the run's owner, its creator and yourself from deciding the approval.",
  })
  exclude_owner?: boolean;

  @OptionalField(json, { description: "The worker's own state. Only a claim returns it." })
  checkpoint?: Json;

  verify(): void {
    const { kind, tool_calls, question, options, reason, message, approvers } = this;
    if ((kind === 'approval' || kind === 'client_tool') && tool_calls.length === 0) {
      throw new InvalidArgumentError('tool_calls must hold at least one call for this kind of pause.');
    }
    if (kind === 'input' && !question)
      throw new InvalidArgumentError('question is required for an input pause.');
    if (kind !== 'approval' && (approvers || this.exclude_owner)) {
      throw new InvalidArgumentError('approvers and exclude_owner apply only to an approval.');
    }
    if (new Set(tool_calls.map((call) => call.id)).size < tool_calls.length) {
      throw new InvalidArgumentError('tool_calls must have distinct ids.');
    }
    encodeWithin(
      LIMITS.pauseBytes,
      { tool_calls, question, options, reason, message, approvers },
      'The pause, apart from its checkpoint,',
    );
  }
}

export class InboxQuery extends PageQuery implements wire.InboxQuery {
  @OptionalField(oneOf(wire.PAUSE_KINDS))
  kind?: wire.PauseKind;

  @OptionalField(name)
  agent_name?: string;

  @OptionalField(flag)
  can_answer?: boolean;
}

export class PausesQuery extends PageQuery implements wire.PausesQuery {
  @OptionalField(flag, INCLUDE_PAYLOADS)
  include_payloads?: boolean;
}

export class ClaimRequest implements wire.ClaimRequest {
  @OptionalField(decimal(0, LIMITS.claimWaitS), {
    description: 'Wait this long for an answer; 0 by default.',
  })
  wait_s?: number;

  @OptionalField(durationS, { description: "Replaces the run's lease." })
  lease_s?: number;
}

export class ClaimNextRequest extends ClaimRequest implements wire.ClaimNextRequest {
  @Field(name)
  agent_name!: string;
}
