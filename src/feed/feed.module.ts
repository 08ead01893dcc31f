import { Module } from '@nestjs/common';
import { ActivityWatches } from './activity-watches.js';
import { Admission } from './admission.js';
import { EventFeed } from './event-feed.js';
import { RunWatches } from './run-watches.js';

/** Its controller is added where the built-in routes are wanted. */
@Module({ providers: [EventFeed, Admission, RunWatches, ActivityWatches], exports: [EventFeed] })
export class FeedModule {}
