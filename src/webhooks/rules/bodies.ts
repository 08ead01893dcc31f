import { stringifyJson } from '../../domain/json.js';
import type { WebhookEvent, WebhookFormat } from '../webhooks.dto.js';
import { slackMessage } from './slack.js';

type Happening = Omit<WebhookEvent['data'], 'console_url'> & { event_type: string; created_at: string };

export function bodyOf(
  { event_type, created_at, sequence_index, run, pause }: Happening,
  format: WebhookFormat,
  publicUrl: string | undefined,
): string {
  const console_url = publicUrl === undefined ? null : `${publicUrl}/console/#/runs/${run.run_id}`;
  const event = {
    type: event_type,
    timestamp: created_at,
    data: { sequence_index, run, pause, console_url },
  };
  return stringifyJson(format === 'slack' ? slackMessage(event) : event);
}
