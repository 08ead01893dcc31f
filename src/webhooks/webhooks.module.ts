import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module.js';
import { DatabaseModule } from '../database/database.module.js';
import { StoreModule } from '../store/store.module.js';
import { TelemetryModule } from '../telemetry/telemetry.module.js';
import { DeliveryService } from './delivery/delivery.service.js';
import { SenderPool } from './delivery/sender-pool.js';
import { Lease } from './delivery/lease.js';
import { WebhookPurge } from './delivery/purge.js';
import { WebhooksController } from './webhooks.controller.js';
import { WebhooksService } from './webhooks.service.js';

/** Managing and sending webhooks, which need no routes. */
@Module({
  imports: [AccessModule, DatabaseModule, StoreModule, TelemetryModule],
  providers: [WebhooksService, SenderPool, Lease, DeliveryService, WebhookPurge],
  exports: [WebhooksService],
})
export class WebhookDeliveryModule {}

@Module({ imports: [AccessModule, WebhookDeliveryModule], controllers: [WebhooksController] })
export class WebhooksModule {}
