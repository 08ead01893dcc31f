import { Body, Delete, Get, Param, Post, Query } from '@nestjs/common';
import { Caller, CurrentCaller } from '../access/caller.js';
import { Operation, RunfeedController } from '../http/operation.js';
import { pageOf } from '../validation/page-of.js';
import { PageQuery } from '../validation/paging.dto.js';
import { Delivery, RotateSecretRequest, Webhook, WebhookRequest, WebhookWithSecret } from './webhooks.dto.js';
import { WebhooksService } from './webhooks.service.js';

@RunfeedController('Webhooks')
export class WebhooksController {
  constructor(private readonly webhooks: WebhooksService) {}

  @Post('webhooks')
  @Operation({
    summary: 'Create a webhook',
    description:
      'It needs a stored API key without `run_id`. The webhook is sent the lifecycle events of ' +
      'the runs that this key reaches, signed as Standard Webhooks has it, and dies with the key.',
    scope: 'webhooks:manage',
    alsoNeeds: 'runs:read',
    // Their address is reserved for examples, so trying one as it stands sends nothing anywhere.
    examples: {
      pauses: { url: 'https://203.0.113.7/runfeed', event_types: ['run.paused'] },
      slack: {
        url: 'https://203.0.113.7/services/T0/B0/secret',
        event_types: ['run.paused'],
        format: 'slack',
      },
    },
    responses: { 201: ['The webhook. Its secret is shown this once.', WebhookWithSecret] },
    errors: ['too_many_webhooks'],
  })
  createWebhook(@CurrentCaller() caller: Caller, @Body() body: WebhookRequest) {
    return this.webhooks.create(caller.principal, body);
  }

  @Get('webhooks')
  @Operation({
    summary: 'List webhooks',
    description: 'Those that you created or, with `runs:all`, every webhook in your tenant scope.',
    scope: 'webhooks:manage',
    responses: { 200: ['Newest first.', pageOf(Webhook)] },
  })
  listWebhooks(@CurrentCaller() caller: Caller, @Query() query: PageQuery) {
    return this.webhooks.list(caller.principal, query);
  }

  @Delete('webhooks/:webhook_id')
  @Operation({
    summary: 'Delete a webhook',
    description: 'Its retries and its attempts go too.',
    scope: 'webhooks:manage',
    responses: { 204: ['Deleted.'] },
    errors: ['not_found'],
  })
  deleteWebhook(@CurrentCaller() caller: Caller, @Param('webhook_id') webhookId: string) {
    return this.webhooks.delete(caller.principal, webhookId);
  }

  @Post('webhooks/:webhook_id/rotate-secret')
  @Operation({
    summary: "Rotate a webhook's secret",
    description: 'During the overlap, a delivery has a signature for each secret.',
    scope: 'webhooks:manage',
    examples: { 'with an overlap': { overlap_s: 3600 }, 'after a leak': { overlap_s: 0 } },
    responses: { 200: ['The webhook. Its new secret is shown this once.', WebhookWithSecret] },
    errors: ['not_found'],
  })
  rotateWebhookSecret(
    @CurrentCaller() caller: Caller,
    @Param('webhook_id') webhookId: string,
    @Body() body: RotateSecretRequest,
  ) {
    return this.webhooks.rotateSecret(caller.principal, webhookId, body);
  }

  @Get('webhooks/:webhook_id/deliveries')
  @Operation({
    summary: "List a webhook's attempts",
    scope: 'webhooks:manage',
    responses: { 200: ['The latest 1,000, newest first.', pageOf(Delivery)] },
    errors: ['not_found'],
  })
  listDeliveries(
    @CurrentCaller() caller: Caller,
    @Param('webhook_id') webhookId: string,
    @Query() query: PageQuery,
  ) {
    return this.webhooks.listDeliveries(caller.principal, webhookId, query);
  }

  @Post('webhooks/:webhook_id/deliveries/:delivery_id/resend')
  @Operation({
    summary: 'Send an event again',
    description: 'It has the same `webhook-id` as before, and is retried as a new event is.',
    scope: 'webhooks:manage',
    responses: { 204: ['It will be sent.'] },
    errors: ['not_found', 'webhook_disabled'],
  })
  resendDelivery(
    @CurrentCaller() caller: Caller,
    @Param('webhook_id') webhookId: string,
    @Param('delivery_id') deliveryId: string,
  ) {
    return this.webhooks.resend(caller.principal, webhookId, deliveryId);
  }
}
