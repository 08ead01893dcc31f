import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import type { Request, Response } from 'express';
import type { ActivityQuery, LiveQuery } from '../domain/arguments/events.js';
import { callOf } from '../http/call.js';
import { EventFeed } from './event-feed.js';
import { openLiveResponse } from './live-response.js';

@Injectable()
export class RunFeedGuard implements CanActivate {
  constructor(private readonly feed: EventFeed) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const { tenant, runId, query, lastEventId, audience } = callOf<never, LiveQuery>(
      ...context.getArgs<[Request, Response]>(),
    );
    if (lastEventId !== undefined) query.after_sequence_index = lastEventId as number;
    return openLiveResponse(context, await this.feed.follow(tenant, runId, query, { audience }));
  }
}

@Injectable()
export class ActivityFeedGuard implements CanActivate {
  constructor(private readonly feed: EventFeed) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const { tenant, query, lastEventId, audience, caller } = callOf<never, ActivityQuery>(
      ...context.getArgs<[Request, Response]>(),
    );
    const following = await this.feed.followAll(tenant, query, {
      caller,
      audience,
      after: lastEventId as string | undefined,
    });
    return openLiveResponse(context, following);
  }
}
