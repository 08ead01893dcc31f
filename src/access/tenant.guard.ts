import {
  Injectable,
  SetMetadata,
  type CanActivate,
  type CustomDecorator,
  type ExecutionContext,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { Request } from 'express';
import { loopShare } from '../concurrency/loop-share.js';
import { ForbiddenError } from '../domain/errors.js';
import { tenantFilter, UNSCOPED } from '../domain/tenant-scope.js';
import type { Scope } from '../wire.js';
import { Access } from './access.js';
import { Caller } from './caller.js';
import { queryOf } from './query.js';

export const REQUIRED_SCOPES = Symbol('REQUIRED_SCOPES');

/** What `TenantGuard` asks of a caller. With no scopes, any valid credential passes. */
export function RequireScopes(...scopes: Scope[]): CustomDecorator<symbol> {
  return SetMetadata(REQUIRED_SCOPES, scopes);
}

/** Lets anyone past `TenantGuard`. */
export function Open(): CustomDecorator<symbol> {
  return SetMetadata(REQUIRED_SCOPES, 'open');
}

/** Authenticates the request, which fixes its tenant scope, and checks its scopes. A route that declares none is closed. */
@Injectable()
export class TenantGuard implements CanActivate {
  constructor(
    private readonly reflector: Reflector,
    private readonly access: Access,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const declared = this.reflector.getAllAndOverride<Scope[] | 'open' | undefined>(REQUIRED_SCOPES, [
      context.getHandler(),
      context.getClass(),
    ]);
    if (declared === 'open') return true;
    if (declared === undefined)
      throw new ForbiddenError('This route is closed, because it does not declare its scopes.');
    const request = context.switchToHttp().getRequest<Request>();
    const wantsPayloads = queryOf(request).some(
      ([key, value]) => key === 'include_payloads' && value === 'true',
    );
    const scopes: Scope[] = wantsPayloads ? [...declared, 'runs:payloads'] : declared;
    const identity = await this.access.identify(request, scopes);
    Caller.attach(request, identity, scopes, this.access);
    if (identity.principal.tenant !== UNSCOPED)
      loopShare.notePresent(tenantFilter(identity.principal.tenant));
    return true;
  }
}
