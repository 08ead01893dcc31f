import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { Request, Response } from 'express';
import { queryOf } from '../access/query.js';
import { name, uuid, type Rule } from '../domain/arguments/rules.js';
import { checked, checkedValue, fromQuery, NoArguments } from '../domain/arguments/shape.js';
import { readBody } from './body.js';
import { OPERATION, type OperationSpec } from './operation-spec.js';

const ARGUMENTS = Symbol('arguments');

export interface Arguments<Body = never, Query = never> {
  body: Body;
  query: Query;
  idempotencyKey: string | undefined;
  claimId: string | undefined;
  lastEventId: unknown;
}

export function argumentsOf<Body, Query>(request: Request): Arguments<Body, Query> {
  return (request as Request & { [ARGUMENTS]: Arguments<Body, Query> })[ARGUMENTS];
}

export function checkedHeader(request: Request, header: string, rule: Rule): unknown {
  const text = request.get(header);
  return text === undefined ? undefined : checkedValue(rule, rule.fromText?.(text) ?? text, header);
}

/** Checks a route's arguments. It is a guard, not a pipe, so that a 400 comes after the credential and before any look-up. */
@Injectable()
export class ArgumentsGuard implements CanActivate {
  constructor(private readonly reflector: Reflector) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const spec = this.reflector.get<OperationSpec>(OPERATION, context.getHandler());
    const [request, response] = context.getArgs<[Request, Response]>();
    for (const parameter of ['run_id', 'key_id']) {
      if (parameter in request.params) checkedValue(uuid, request.params[parameter], parameter);
    }
    const query = fromQuery(spec.query ?? NoArguments, queryOf(request));
    const checkedArguments: Arguments<unknown, unknown> = {
      query: spec.query && checked(spec.query, query),
      idempotencyKey:
        spec.idempotent && (checkedHeader(request, 'Idempotency-Key', name) as string | undefined),
      claimId: spec.fenced && (checkedHeader(request, 'Runfeed-Claim', uuid) as string | undefined),
      lastEventId: spec.lastEventId && checkedHeader(request, 'Last-Event-ID', spec.lastEventId),
      body: spec.body && checked(spec.body, await readBody(request, response)),
    };
    Object.assign(request, { [ARGUMENTS]: checkedArguments });
    return true;
  }
}
