import {
  applyDecorators,
  Controller,
  Req,
  Res,
  SetMetadata,
  UseFilters,
  UseGuards,
  type CanActivate,
  type Type,
} from '@nestjs/common';
import { PATH_METADATA } from '@nestjs/common/constants.js';
import { ApiTags } from '@nestjs/swagger';
import type { Request, Response } from 'express';
import { GuestAware, RunOwnershipGuard } from '../access/run-ownership.guard.js';
import { Open, RequireScopes, TenantGuard } from '../access/tenant.guard.js';
import { ArgumentsGuard } from './arguments.guard.js';
import { callOf, type Call } from './call.js';
import { documented } from './document-operation.js';
import { OPERATION, type OperationSpec } from './operation-spec.js';
import { ProblemFilter } from './problem.js';
import { sendJson } from './respond.js';

/** A controller whose routes are closed unless they declare otherwise. */
export function RunfeedController(tag: string): ClassDecorator {
  return applyDecorators(
    Controller(),
    ApiTags(tag),
    UseGuards(TenantGuard),
    GuestAware(),
    UseFilters(ProblemFilter),
  );
}

/** Enforces and documents a route's spec. It goes above `@Get`, `@Post` or `@Sse`, whose path it reads. */
export function Guarded(spec: OperationSpec, ...lastGuards: Type<CanActivate>[]): MethodDecorator {
  return (target, key, descriptor) => {
    const path = Reflect.getMetadata(PATH_METADATA, descriptor.value as object) as string;
    const guards = [ArgumentsGuard, ...(path.includes(':run_id') ? [RunOwnershipGuard] : []), ...lastGuards];
    const { needs } = spec;
    const access =
      needs === 'open'
        ? [Open()]
        : [needs === 'signed-in' ? RequireScopes() : RequireScopes(needs), UseGuards(...guards)];
    applyDecorators(...access, SetMetadata(OPERATION, spec), documented(spec, path, String(key)))(
      target,
      key,
      descriptor,
    );
  };
}

/** For a handler that chooses its status. */
export class Reply {
  constructor(
    readonly status: number,
    readonly body: unknown,
  ) {}
}

/**
 * A guarded JSON route. The handler takes a `Call`, and what it returns is sent with the spec's first status, or
 * 204 for undefined. Arguments and result bypass the application's pipes and interceptors, which could change them.
 */
export function Operation(spec: OperationSpec): MethodDecorator {
  const usualStatus = Number(Object.keys(spec.answers)[0]);
  return (target, key, descriptor: PropertyDescriptor) => {
    const handler = descriptor.value as (call: Call<unknown, unknown>) => unknown;
    async function respond(this: unknown, request: Request, response: Response): Promise<void> {
      const result = await handler.call(this, callOf(request, response));
      if (result instanceof Reply) sendJson(response, result.status, result.body);
      else sendJson(response, result === undefined ? 204 : usualStatus, result);
    }
    for (const name of Reflect.getMetadataKeys(handler))
      Reflect.defineMetadata(name, Reflect.getMetadata(name, handler), respond);
    descriptor.value = Object.defineProperty(respond, 'name', { value: key });
    Req()(target, key, 0);
    Res()(target, key, 1);
    Guarded(spec)(target, key, descriptor);
  };
}
