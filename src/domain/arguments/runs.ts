import { encodeWithin } from '../events.js';
import type { Json } from '../json.js';
import { LIMITS } from '../limits.js';
import * as wire from '../wire.js';
import { PageQuery } from './paging.js';
import {
  durationS,
  flag,
  instant,
  json,
  labelFilter,
  labels,
  listOf,
  name,
  nullable,
  oneOf,
  reader,
  uuid,
} from './rules.js';
import { Field, OptionalField } from './shape.js';

export class CreateRunRequest implements wire.CreateRunRequest {
  @Field(name)
  agent_name!: string;

  @OptionalField(nullable(name), {
    description: 'Required of an all-tenant caller; null for an untenanted run.',
  })
  tenant_id?: string | null;

  @OptionalField(name, {
    description: 'Your own id for the work. Repeating the request returns the same run.',
  })
  request_id?: string;

  @OptionalField(name, { description: 'The caller, by default.' })
  owner_id?: string;

  @OptionalField(listOf(reader))
  shared_with: string[] = [];

  @OptionalField(listOf(name), {
    description: 'Tool names that views may show; any other reads `<unknown_tool>`.',
  })
  tools: string[] = [];

  @OptionalField(labels)
  labels: Record<string, string> = {};

  @OptionalField(uuid)
  parent_run_id?: string;

  @OptionalField(durationS, {
    description: 'End the run as `worker_lost` after this long with no write or heartbeat.',
  })
  lease_s?: number;

  @OptionalField(json, { description: 'Stored as a payload of `run.started`.' })
  input?: Json;

  verify(): void {
    encodeWithin(LIMITS.eventBytes, { input: this.input }, 'input');
  }
}

export class RunsQuery extends PageQuery implements wire.RunsQuery {
  @OptionalField(listOf(oneOf(wire.RUN_STATUSES), 1))
  status?: wire.RunStatus[];

  @OptionalField(name)
  agent_name?: string;

  @OptionalField(name)
  owner_id?: string;

  @OptionalField(name)
  request_id?: string;

  @OptionalField(uuid)
  parent_run_id?: string;

  @OptionalField(listOf(labelFilter, 1, LIMITS.labels), {
    description: '`name:value`. A run must have every one given.',
  })
  label?: string[];

  @OptionalField(instant)
  created_after?: string;

  @OptionalField(instant)
  created_before?: string;

  @OptionalField(name, { description: "Narrows the caller's tenant scope; it never widens it." })
  tenant_id?: string;
}

export class AccessRequest implements wire.AccessRequest {
  @Field(name)
  owner_id!: string;

  @Field(listOf(reader), { description: 'Replaces the whole list.' })
  shared_with!: string[];
}

export class FinishRequest implements wire.FinishRequest {
  @Field(oneOf(wire.TERMINAL_STATUSES))
  status!: wire.TerminalStatus;

  @OptionalField(json, { description: 'Stored as a payload of the last event.' })
  output?: Json;

  @OptionalField(json, { description: 'Stored as a payload of the last event.' })
  error?: Json;

  verify(): void {
    encodeWithin(LIMITS.eventBytes, { output: this.output, error: this.error }, 'output with error');
  }
}

export class CancelRequest implements wire.CancelRequest {
  @OptionalField(flag, { description: 'End a running run at once, instead of asking its worker to.' })
  force?: boolean;
}
