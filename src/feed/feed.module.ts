import { Module } from '@nestjs/common';
import { AccessModule } from '../access/access.module.js';
import { StoreModule } from '../store/store.module.js';
import { TelemetryModule } from '../telemetry/telemetry.module.js';
import { ActivityWatches } from './activity-watches.js';
import { Admission } from './admission.js';
import { EventFeed } from './event-feed.js';
import { FeedController } from './feed.controller.js';
import { RunWatches } from './run-watches.js';

@Module({
  imports: [AccessModule, StoreModule, TelemetryModule],
  providers: [EventFeed, Admission, RunWatches, ActivityWatches],
  exports: [EventFeed],
})
export class EventFeedModule {}

/** The routes, which an application may do without. */
@Module({ imports: [AccessModule, EventFeedModule], controllers: [FeedController] })
export class FeedModule {}
