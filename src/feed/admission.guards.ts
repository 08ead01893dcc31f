import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import type { Request } from 'express';
import { Caller } from '../access/caller.js';
import { argumentOf } from '../http/arguments.guard.js';
import { EventFeed } from './event-feed.js';
import type { ActivityQuery, LiveQuery } from './feed.dto.js';
import { lastEventId } from './sse/last-event-id.js';
import { openLiveResponse } from './sse/live-response.js';

@Injectable()
export class RunFeedGuard implements CanActivate {
  constructor(private readonly feed: EventFeed) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<Request<{ run_id: string }>>();
    const { tenant, audience } = Caller.required(request);
    const query = argumentOf(request, 'query') as LiveQuery;
    query.after_sequence_index = lastEventId(request) ?? query.after_sequence_index;
    return openLiveResponse(
      context,
      await this.feed.follow(tenant, request.params.run_id, query, { audience }),
    );
  }
}

@Injectable()
export class ActivityFeedGuard implements CanActivate {
  constructor(private readonly feed: EventFeed) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<Request>();
    const caller = Caller.required(request);
    const query = argumentOf(request, 'query') as ActivityQuery;
    const options = { caller, audience: caller.audience, after: request.get('Last-Event-ID') };
    return openLiveResponse(context, await this.feed.followAll(caller.tenant, query, options));
  }
}
