import type * as Wire from '../wire.js';
import { segment } from './paths.js';
import type { CallOptions, Transport } from './transport.js';

const pathOf = (webhookId: string, route = '') => `/webhooks/${segment(webhookId)}${route}`;

/** `client.webhooks`. Only its reads are repeated: a second creation or rotation would make a second secret. */
export class WebhooksClient {
  constructor(private readonly transport: Transport) {}

  /** The answer has the secret, which is shown this once. */
  create(body: Wire.WebhookRequest, options?: CallOptions): Promise<Wire.WebhookWithSecret> {
    return this.transport.json({ method: 'POST', path: '/webhooks', body }, options);
  }

  /** Newest first. */
  list(query?: Wire.PageQuery, options?: CallOptions): Promise<Wire.Page<Wire.Webhook>> {
    return this.transport.json({ method: 'GET', path: '/webhooks', query, repeatable: true }, options);
  }

  async delete(webhookId: string, options?: CallOptions): Promise<void> {
    await this.transport.json({ method: 'DELETE', path: pathOf(webhookId) }, options);
  }

  /** Earlier secrets go on signing too, for `overlap_s`. */
  async rotateSecret(
    webhookId: string,
    body: Wire.RotateSecretRequest = {},
    options?: CallOptions,
  ): Promise<Wire.WebhookWithSecret> {
    return this.transport.json({ method: 'POST', path: pathOf(webhookId, '/rotate-secret'), body }, options);
  }

  /** Its latest attempts, newest first. */
  async listDeliveries(
    webhookId: string,
    query?: Wire.PageQuery,
    options?: CallOptions,
  ): Promise<Wire.Page<Wire.Delivery>> {
    const path = pathOf(webhookId, '/deliveries');
    return this.transport.json({ method: 'GET', path, query, repeatable: true }, options);
  }

  /** Sends the event of an earlier attempt again. */
  async resend(webhookId: string, deliveryId: string, options?: CallOptions): Promise<void> {
    const path = pathOf(webhookId, `/deliveries/${segment(deliveryId)}/resend`);
    await this.transport.json({ method: 'POST', path }, options);
  }
}
