import {
  applyDecorators,
  Controller,
  HttpCode,
  SetMetadata,
  UseFilters,
  UseGuards,
  type CanActivate,
  type Type,
} from '@nestjs/common';
import { GuestAware, RunOwnershipGuard } from '../access/run-ownership.guard.js';
import { Open, RequireScopes, TenantGuard } from '../access/tenant.guard.js';
import { withSwagger } from '../validation/swagger.js';
import type { ErrorCode, Scope, ScopeNeed } from '../wire.js';
import { ArgumentsGuard, ROUTE_ARGUMENTS } from './arguments.guard.js';
import { documentOperation } from './document-operation.js';
import { ProblemFilter } from './problem.js';
import { SendsJson } from './respond.js';
import { bindArguments, type RouteArguments } from './route-arguments.js';

/** What there is to say of a route, besides the arguments that its handler declares. */
export interface OperationSpec {
  summary: string;
  description?: string;
  /** Of a list, one scope is enough. `signed-in` is any valid credential. */
  scope: ScopeNeed | 'signed-in' | 'open';
  /** A scope that it needs besides that. */
  alsoNeeds?: Scope;
  /** They run once the credential and the arguments have passed. */
  guards?: Type<CanActivate>[];
  /** Arguments that are checked although the handler has no use for them. */
  takes?: Partial<RouteArguments>;
  /** Bodies for Swagger UI, by name. */
  examples?: Record<string, object>;
  /** By status: the meaning, and the class of any JSON body. A result gets the first status, and undefined gets 204. */
  responses: Partial<Record<200 | 201 | 204, [description: string, type?: Type, nullable?: 'or null']>>;
  /** For a route that does not answer in JSON. */
  produces?: 'text/event-stream' | 'text/plain';
  /** For a route that answers in JSON unless it is asked for this. */
  alsoProduces?: 'text/csv';
  /** Besides those that follow from the above. */
  errors?: ErrorCode[];
}

/** A controller whose routes are closed unless they declare otherwise. Without a tag, it is left out of the OpenAPI document. */
export function RunfeedController(tag?: string): ClassDecorator {
  return applyDecorators(
    Controller(),
    withSwagger((swagger) => (tag ? swagger.ApiTags(tag) : swagger.ApiExcludeController())),
    UseGuards(TenantGuard),
    GuestAware(),
    UseFilters(ProblemFilter),
  );
}

/** Enforces and documents a route. It only sets metadata, so the handler stays an ordinary method. */
export function Operation(spec: OperationSpec): MethodDecorator {
  return (target, key, descriptor) => {
    const { scope, alsoNeeds = [], guards = [], takes } = spec;
    const route = { ...takes, ids: [...(takes?.ids ?? [])], headers: [...(takes?.headers ?? [])] };
    const sendsItself = bindArguments(target, key, route).takesResponse || spec.produces;
    applyDecorators(
      scope === 'open'
        ? Open()
        : scope === 'signed-in'
          ? RequireScopes()
          : RequireScopes(scope, ...[alsoNeeds].flat()),
      UseGuards(...(scope === 'open' ? [] : [ArgumentsGuard]), ...guards),
      SetMetadata(ROUTE_ARGUMENTS, route),
      HttpCode(Number(Object.keys(spec.responses)[0])),
      ...(sendsItself ? [] : [SendsJson()]),
      withSwagger((swagger) => documentOperation(swagger, spec, route, String(key))),
    )(target, key, descriptor);
  };
}

/** An operation on the run `:run_id`, for callers who reach it. */
export function RunOperation({ guards = [], takes, errors = [], ...spec }: OperationSpec): MethodDecorator {
  return Operation({
    ...spec,
    guards: [RunOwnershipGuard, ...guards],
    takes: { ...takes, ids: ['run_id'] },
    errors: ['run_not_found', ...errors],
  });
}
