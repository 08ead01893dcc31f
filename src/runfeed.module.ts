import { Module, type DynamicModule } from '@nestjs/common';
import { AccessModule } from './access/access.module.js';
import { ClaimsModule } from './claims/claims.module.js';
import { ConfigModule } from './config/config.module.js';
import type { RunfeedAsyncOptions, RunfeedLayout, RunfeedOptions } from './config/options.js';
import { DatabaseModule } from './database/database.module.js';
import { EventsModule } from './events/events.module.js';
import { EventFeedModule, FeedModule } from './feed/feed.module.js';
import { CorsModule } from './http/cors.module.js';
import { HostingModule } from './http/hosting.module.js';
import { KeysModule } from './keys/keys.module.js';
import { Sweeps } from './operations/sweeps.js';
import { PausesModule } from './pauses/pauses.module.js';
import { RunsModule } from './runs/runs.module.js';
import { StatsModule } from './stats/stats.module.js';
import { StoreModule } from './store/store.module.js';
import { TelemetryModule } from './telemetry/telemetry.module.js';
import { WebhookDeliveryModule, WebhooksModule } from './webhooks/webhooks.module.js';

/** Express tries routes in order, so the busiest come first. */
export const ROUTE_MODULES = [
  CorsModule,
  EventsModule,
  RunsModule,
  PausesModule,
  ClaimsModule,
  KeysModule,
  FeedModule,
  WebhooksModule,
  StatsModule,
];
const EXPORTED = [StoreModule, EventFeedModule, AccessModule, TelemetryModule, WebhookDeliveryModule];

/** Runfeed inside a Nest application. It provides `RunStore`, `EventFeed` and the guards, and no global guard, pipe or filter. */
@Module({ imports: [DatabaseModule, ...EXPORTED], providers: [Sweeps], exports: EXPORTED })
export class RunfeedModule {
  static forRoot({ routes, isGlobal, ...options }: RunfeedOptions & RunfeedLayout = {}): DynamicModule {
    return RunfeedModule.forRootAsync({ routes, isGlobal, useFactory: () => options });
  }

  static forRootAsync(options: RunfeedAsyncOptions): DynamicModule {
    const routes = options.routes ? [HostingModule, ...ROUTE_MODULES] : [];
    return {
      module: RunfeedModule,
      global: options.isGlobal,
      imports: [ConfigModule.register(options), ...routes],
    };
  }
}
