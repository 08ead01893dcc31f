/** The schemas of responses. Each must list exactly the fields of its wire type. */
import type { Schema } from '../domain/arguments/rules.js';
import * as wire from '../domain/wire.js';

const string: Schema = { type: 'string' };
const integer: Schema = { type: 'integer' };
const boolean: Schema = { type: 'boolean' };
const uuid: Schema = { type: 'string', format: 'uuid' };
const time: Schema = { type: 'string', format: 'date-time' };
const anyJson: Schema = {};
const anyObject: Schema = { type: 'object', additionalProperties: true };

const oneOf = (values: readonly string[]): Schema => ({ type: 'string', enum: [...values] });
const list = (items: Schema): Schema => ({ type: 'array', items });

export function orNull(schema: Schema): Schema {
  return {
    ...schema,
    nullable: true,
    ...(Array.isArray(schema.enum) && { enum: [...(schema.enum as unknown[]), null] }),
  };
}

function object<Type>(
  title: string,
  properties: Record<keyof Type, Schema>,
  optional: string[] = [],
): Schema {
  return {
    title,
    type: 'object',
    additionalProperties: false,
    required: Object.keys(properties).filter((key) => !optional.includes(key)),
    properties,
  };
}

export function pageOf(item: Schema, cursor = string): Schema {
  return object<wire.Page<unknown>>(`${String(item.title)}Page`, {
    items: list(item),
    next_cursor: orNull(cursor),
  });
}

export const PROBLEM = object<wire.Problem>(
  'Problem',
  {
    type: string,
    title: string,
    status: integer,
    code: oneOf(Object.keys(wire.ERROR_STATUS)),
    detail: string,
    run_status: oneOf(wire.RUN_STATUSES),
  },
  ['run_status'],
);

const run = {
  run_id: uuid,
  tenant_id: orNull(string),
  agent_name: string,
  status: oneOf(wire.RUN_STATUSES),
  owner_id: string,
  shared_with: list(string),
  labels: { type: 'object', additionalProperties: string },
  request_id: orNull(string),
  parent_run_id: orNull(uuid),
  pause_id: orNull(uuid),
  cancel_requested: boolean,
  last_sequence_index: integer,
  created_at: time,
  updated_at: time,
};

export const RUN = object<wire.Run>('Run', run);
export const STARTED_RUN = object<wire.StartedRun>('StartedRun', { ...run, claim_id: uuid }, ['claim_id']);

export const HEARTBEAT = object<wire.Heartbeat>('Heartbeat', { cancel_requested: boolean });

export const APPENDED = object<wire.Appended>('Appended', {
  first_sequence_index: integer,
  last_sequence_index: integer,
  cancel_requested: boolean,
});

export const EVENT_PAGE = pageOf(
  object<wire.EventView>('EventView', {
    sequence_index: integer,
    event_type: string,
    created_at: time,
    correlation_id: orNull(string),
    data: anyObject,
  }),
  integer,
);

const kind = oneOf(wire.PAUSE_KINDS);
const call = {
  id: string,
  name: string,
  target: oneOf(wire.TOOL_TARGETS),
  params: orNull(anyObject),
  editable: boolean,
};
const callAnswer = {
  approved: boolean,
  reason: orNull(string),
  edited_params: anyObject,
  success: boolean,
  result: anyJson,
  error: anyJson,
};
const asked = {
  pause_id: uuid,
  kind,
  question: orNull(string),
  options: orNull(list(string)),
  reason: orNull(string),
  message: orNull(string),
  approvers: orNull(list(string)),
  exclude_owner: boolean,
  created_at: time,
  expires_at: orNull(time),
};

export const PENDING_PAUSE = object<wire.PendingPause>('PendingPause', {
  run_id: uuid,
  status: oneOf(wire.PAUSED_STATUSES),
  pending_tool_calls: list(
    object<wire.PendingToolCall>('PendingToolCall', {
      ...call,
      args_hidden: boolean,
      locked_fields: list(string),
    }),
  ),
  ...asked,
});

export const INBOX_ITEM = object<wire.InboxItem>('InboxItem', {
  run: RUN,
  pause: PENDING_PAUSE,
  can_answer: boolean,
});

export const AUDITED_PAUSE = object<wire.AuditedPause>('AuditedPause', {
  ...asked,
  sequence_index: integer,
  tool_calls: list(
    object<wire.AuditedCall>(
      'AuditedCall',
      { ...call, args_hidden: boolean, locked_fields: list(string), ...callAnswer },
      Object.keys(callAnswer),
    ),
  ),
  outcome: orNull(oneOf(wire.PAUSE_OUTCOMES)),
  answered_by: orNull(string),
  answered_with_key_id: orNull(uuid),
  answered_at: orNull(time),
  text: orNull(string),
});

export const CLAIM = object<wire.Claim>('Claim', {
  claim_id: uuid,
  run: RUN,
  pause: object<wire.ClaimedPause>('ClaimedPause', {
    pause_id: uuid,
    kind,
    outcome: oneOf(wire.PAUSE_OUTCOMES.filter((outcome) => outcome !== 'cancelled')),
    answered_by: orNull(string),
    answered_at: time,
    text: orNull(string),
    checkpoint: anyJson,
    tool_calls: list(
      object<wire.ClaimedCall>('ClaimedCall', { ...call, execution_params: anyObject, ...callAnswer }, [
        'execution_params',
        ...Object.keys(callAnswer),
      ]),
    ),
  }),
  lease_s: orNull(integer),
});

const me = {
  subject: string,
  groups: list(string),
  scopes: list(oneOf(wire.SCOPES)),
  tenant_id: orNull(string),
  all_tenants: boolean,
  key_id: orNull(uuid),
  run_id: orNull(uuid),
  expires_at: orNull(time),
};
const key = { ...me, key_id: uuid, issued_by: string, created_at: time };

export const ME = object<wire.Me>('Me', me);
export const KEY = object<wire.Key>('Key', key);
export const ISSUED_KEY = object<wire.IssuedKey>('IssuedKey', { ...key, key: string });
export const STATUS = object<{ status: 'ok' }>('Status', { status: oneOf(['ok']) });
export const TEXT = string;
