import sql from 'sql-template-tag';
import { FAILURES, deliveryOutcomeOf } from './rules/attempts.js';
import { messageId } from './rules/secrets.js';
import type { WebhookAttemptEntity, WebhookEntity } from './webhook.entity.js';
import type { Delivery, Webhook } from './webhooks.dto.js';

/** Every statement calls the webhooks table `w`, and the keys table `k`. */
export const IS_LIVE_KEY = sql`k.expires_at <= now() IS NOT TRUE AND NOT runfeed.is_key_revoked(k.id)`;
export const HAS_LIVE_KEY = sql`EXISTS (SELECT FROM runfeed.keys k WHERE k.id = w.key_id AND ${IS_LIVE_KEY} OFFSET 0)`;

export function toWebhook(row: WebhookEntity): Webhook {
  return {
    webhook_id: row.id,
    origin: new URL(row.url).origin,
    format: row.format,
    event_types: row.event_types,
    agent_name: row.agent_name,
    tenant_id: row.tenant || null,
    all_tenants: row.tenant === null,
    key_id: row.key_id as string,
    created_by: row.created_by,
    created_at: row.created_at.toISOString(),
    disabled_at: row.disabled_at?.toISOString() ?? null,
    consecutive_failures: row.failures,
  };
}

export function toDelivery(row: WebhookAttemptEntity): Delivery {
  return {
    delivery_id: row.id,
    message_id: messageId(row.webhook_id, row.run_id, row.sequence_index),
    run_id: row.run_id,
    sequence_index: row.sequence_index,
    event_type: row.event_type,
    attempt: row.attempt,
    attempted_at: row.attempted_at.toISOString(),
    duration_ms: row.duration_ms,
    outcome: deliveryOutcomeOf(row.failure, row.next_attempt_at !== null),
    status_code: row.status_code,
    error: row.failure && FAILURES[row.failure],
    next_attempt_at: row.next_attempt_at?.toISOString() ?? null,
  };
}
