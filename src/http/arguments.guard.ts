import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { Request, Response } from 'express';
import { Caller } from '../access/caller.js';
import { queryOf } from '../access/query.js';
import { checked, checkedId, checkedQuery } from '../validation/check.js';
import { ApiSchema } from '../validation/swagger.js';
import { readBody } from './body.js';
import { checkedHeader } from './headers.js';
import type { RouteArguments } from './route-arguments.js';

export const ROUTE_ARGUMENTS = Symbol('ROUTE_ARGUMENTS');

@ApiSchema()
export class NoArguments {}

/** By name: `body`, `query`, `caller`, each path parameter and each header. See `bindArguments` for the place. */
type WithArguments = Request & { hosts: Record<string, unknown> };

/** For a later guard: an argument as it was checked. */
export function argumentOf(request: Request, name: string): unknown {
  return (request as WithArguments).hosts[name];
}

/** Checks a route's arguments. It is a guard, not a pipe, so that a 400 comes after the credential and before any look-up. */
@Injectable()
export class ArgumentsGuard implements CanActivate {
  constructor(private readonly reflector: Reflector) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const { ids, query, headers, body } = this.reflector.get<RouteArguments>(
      ROUTE_ARGUMENTS,
      context.getHandler(),
    );
    const [request, response] = context.getArgs<[WithArguments, Response]>();
    const values: Record<string, unknown> = { caller: Caller.required(request) };
    for (const name of ids) values[name] = checkedId(request.params[name], name);
    const pairs = queryOf(request);
    if (query || pairs.length > 0) values.query = checkedQuery(query ?? NoArguments, pairs);
    for (const header of headers) values[header.name] = checkedHeader(request, header);
    if (body) values.body = checked(body, await readBody(request, response));
    request.hosts = values;
    return true;
  }
}
