import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import type { Request } from 'express';
import { Caller, EventFeed, lastEventId, openLiveResponse } from 'runfeed';
import { toStep } from './dtos.js';

/** Admits the follower. Only a guard runs early enough for a refusal to keep its status. */
@Injectable()
export class LiveGuard implements CanActivate {
  constructor(private readonly feed: EventFeed) {}

  async canActivate(context: ExecutionContext) {
    const request = context.switchToHttp().getRequest<Request<{ runId: string }>>();
    const { tenant } = Caller.required(request).principal;
    const query = { after_sequence_index: lastEventId(request) };
    return openLiveResponse(context, await this.feed.follow(tenant, request.params.runId, query), toStep);
  }
}
