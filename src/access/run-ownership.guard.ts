import {
  Injectable,
  SetMetadata,
  type CanActivate,
  type CustomDecorator,
  type ExecutionContext,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { Request } from 'express';
import { Access } from './access.js';
import { Caller } from './caller.js';

const GUEST_AWARE = Symbol('GUEST_AWARE');

/**
 * Says that a route reads with `audienceOf(principal)`. Any other route would show a guest the arguments of a pause
 * that does not name them, and so refuses guests while the run waits on one.
 */
export function GuestAware(): CustomDecorator<symbol> {
  return SetMetadata(GUEST_AWARE, true);
}

/**
 * After `TenantGuard`: lets the caller through only to a run that it reaches, named by the path parameter `run_id`
 * or `runId`. A missing run, another tenant's and one that is not the caller's all get the same 404.
 */
@Injectable()
export class RunOwnershipGuard implements CanActivate {
  constructor(
    private readonly reflector: Reflector,
    private readonly access: Access,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<Request>();
    const caller = Caller.required(request);
    const runId = (request.params.run_id ?? request.params.runId) as string | undefined;
    if (runId === undefined)
      throw new TypeError('RunOwnershipGuard needs the path parameter :run_id or :runId.');
    await caller.enterRun(runId);
    const route = [context.getHandler(), context.getClass()];
    if (caller.principal.isGuest && !this.reflector.getAllAndOverride<true | undefined>(GUEST_AWARE, route))
      await this.access.assertMaySeePause(caller, runId);
    return true;
  }
}
