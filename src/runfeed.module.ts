import { Module, type DynamicModule } from '@nestjs/common';
import { CoreModule } from './core.module.js';
import { EventsModule } from './events/events.module.js';
import { FeedController } from './feed/feed.controller.js';
import { FeedModule } from './feed/feed.module.js';
import { CorsModule } from './http/cors.module.js';
import { KeysModule } from './keys/keys.module.js';
import { Sweeps } from './operations/sweeps.js';
import type { RunfeedAsyncOptions, RunfeedLayout, RunfeedOptions } from './options.js';
import { PausesModule } from './pauses/pauses.module.js';
import { RunsModule } from './runs/runs.module.js';

/** Express tries routes in order, so the busiest come first. */
const ROUTE_MODULES = [CorsModule, EventsModule, RunsModule, PausesModule, KeysModule];

/** Runfeed inside a Nest application. It provides `RunStore`, `EventFeed` and the guards, and installs nothing global. */
@Module({ providers: [Sweeps] })
export class RunfeedModule {
  static forRoot({ routes, isGlobal, ...options }: RunfeedOptions & RunfeedLayout = {}): DynamicModule {
    return RunfeedModule.forRootAsync({ routes, isGlobal, useFactory: () => options });
  }

  static forRootAsync(options: RunfeedAsyncOptions): DynamicModule {
    const core = CoreModule.register(options);
    const feed = { module: FeedModule, imports: [core], controllers: options.routes ? [FeedController] : [] };
    const routes = options.routes ? ROUTE_MODULES.map((module) => ({ module, imports: [core] })) : [];
    return {
      module: RunfeedModule,
      global: options.isGlobal,
      imports: [core, ...routes, feed],
      exports: [core, feed],
    };
  }
}
