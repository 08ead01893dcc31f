import type { Request, Response } from 'express';
import { Caller } from '../access/caller.js';
import type { Principal, Reach } from '../domain/reach.js';
import type { TenantScope } from '../domain/tenant-scope.js';
import { audienceOf, type Audience } from '../views/audience.js';
import { argumentsOf, type Arguments } from './arguments.guard.js';

/** A request that has passed its guards. It also serves as the options of a store call. */
export interface Call<Body = never, Query = never> extends Arguments<Body, Query> {
  request: Request;
  response: Response;
  caller: Caller;
  actor: Principal;
  tenant: TenantScope;
  reach: Reach;
  audience: Audience;
  runId: string;
}

export function callOf<Body, Query>(request: Request, response: Response): Call<Body, Query> {
  const caller = Caller.required(request);
  const { principal, reach } = caller;
  const { body, query, idempotencyKey, claimId, lastEventId } = argumentsOf<Body, Query>(request);
  const runId = request.params.run_id as string;
  return {
    request,
    response,
    caller,
    actor: principal,
    tenant: principal.tenant,
    reach,
    audience: audienceOf(principal),
    runId,
    body,
    query,
    idempotencyKey,
    claimId,
    lastEventId,
  };
}
