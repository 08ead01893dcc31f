import { DEFAULT_RULES } from '../events/rules/default-rules.js';
import type { PendingPause } from '../pauses/pauses.dto.js';
import type { Run } from '../runs/runs.dto.js';
import {
  constraint,
  ID,
  INTEGER,
  IsIntBetween,
  IsListOf,
  IsName,
  IsOneOf,
  oneOf,
  Optional,
  OptionalOrNull,
  orNull,
  TIME,
} from '../validation/decorators.js';
import { ApiProperty } from '../validation/swagger.js';
import { DELIVERY_OUTCOMES, type DeliveryOutcome } from './rules/attempts.js';
import { WEBHOOK_LIMITS } from './rules/limits.js';

const FORMATS = ['standard', 'slack'] as const;
export type WebhookFormat = (typeof FORMATS)[number];

/** Every lifecycle event has a default view. */
const EVENT_TYPES = Object.keys(DEFAULT_RULES).filter((type) => type.startsWith('run.'));

function isReceiverUrl(value: unknown): boolean {
  if (typeof value !== 'string' || value.length > WEBHOOK_LIMITS.urlChars || !URL.canParse(value))
    return false;
  const { protocol, username, password } = new URL(value);
  return /^https?:$/.test(protocol) && username === '' && password === '';
}

const IsReceiverUrl = constraint(
  `an http or https URL of at most ${WEBHOOK_LIMITS.urlChars} characters, with no user name or password`,
  isReceiverUrl,
  { type: 'string', maxLength: WEBHOOK_LIMITS.urlChars },
);

export class WebhookRequest {
  @IsReceiverUrl() url!: string;

  @OptionalOrNull({ description: 'Only these. By default every lifecycle event.' })
  @IsListOf(oneOf(EVENT_TYPES), 1)
  event_types?: string[];

  @OptionalOrNull({ description: "Only this agent's runs." }) @IsName() agent_name?: string;

  @OptionalOrNull({ description: '`slack` sends a short message to a Slack incoming webhook.' })
  @IsOneOf(FORMATS)
  format?: WebhookFormat;
}

export class Webhook {
  @ApiProperty(ID) webhook_id!: string;
  /** Of its URL. The rest is never shown, as it can be a secret. */
  @ApiProperty() origin!: string;
  @ApiProperty({ enum: FORMATS }) format!: WebhookFormat;
  @ApiProperty(orNull({ type: [String] })) event_types!: string[] | null;
  @ApiProperty(orNull()) agent_name!: string | null;
  @ApiProperty(orNull()) tenant_id!: string | null;
  @ApiProperty() all_tenants!: boolean;
  /** The key whose reach it has, and with which it dies. */
  @ApiProperty(ID) key_id!: string;
  @ApiProperty() created_by!: string;
  @ApiProperty(TIME) created_at!: string;
  /** When its receiver answered 410. */
  @ApiProperty(orNull(TIME)) disabled_at!: string | null;
  /** Events whose first attempt has failed since the last success. */
  @ApiProperty(INTEGER) consecutive_failures!: number;
}

export class WebhookWithSecret extends Webhook {
  /** It is shown this once. */
  @ApiProperty() secret!: string;
}

export class RotateSecretRequest {
  @Optional({ description: 'How long earlier secrets go on signing too; a day by default.' })
  @IsIntBetween(0, WEBHOOK_LIMITS.overlapS)
  overlap_s?: number;
}

/** One attempt to deliver an event. */
export class Delivery {
  @ApiProperty(ID) delivery_id!: string;
  /** Its `webhook-id` header, which every attempt at this event has. */
  @ApiProperty() message_id!: string;
  @ApiProperty(ID) run_id!: string;
  @ApiProperty(INTEGER) sequence_index!: number;
  @ApiProperty() event_type!: string;
  @ApiProperty(INTEGER) attempt!: number;
  @ApiProperty(TIME) attempted_at!: string;
  @ApiProperty(INTEGER) duration_ms!: number;
  @ApiProperty({ enum: DELIVERY_OUTCOMES }) outcome!: DeliveryOutcome;
  @ApiProperty(orNull(INTEGER)) status_code!: number | null;
  @ApiProperty(orNull()) error!: string | null;
  @ApiProperty(orNull(TIME)) next_attempt_at!: string | null;
}

/** What a receiver is sent. `timestamp` is the event's; `run` and `pause` are as they stand at the attempt. */
export interface WebhookEvent {
  type: string;
  timestamp: string;
  data: {
    sequence_index: number;
    run: Run;
    /** Without its arguments or words. Null once it has ended. */
    pause: PendingPause | null;
    console_url: string | null;
  };
}
