import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import type { Request } from 'express';
import { Access } from './access.js';
import { Caller } from './caller.js';

/**
 * After `TenantGuard`: lets the caller through only to a run that it reaches, named by the path parameter `run_id`
 * or `runId`. A missing run, another tenant's and one that is not the caller's all get the same 404.
 */
@Injectable()
export class RunOwnershipGuard implements CanActivate {
  constructor(private readonly access: Access) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<Request>();
    const caller = Caller.required(request);
    caller.run = await this.access.reachRun(
      caller,
      (request.params.run_id ?? request.params.runId) as string,
    );
    return true;
  }
}
