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
import type { ScopeNeed } from '../wire.js';
import { Access } from './access.js';
import { Caller } from './caller.js';
import { queryOf } from './query.js';
import { TenantRates } from './tenant-rates.js';

export const REQUIRED_SCOPES = Symbol('REQUIRED_SCOPES');
const CARRIES_HEARTBEATS = Symbol('CARRIES_HEARTBEATS');

/** What `TenantGuard` asks of a caller. Of a list, one scope is enough. With none, any valid credential passes. */
export function RequireScopes(...scopes: ScopeNeed[]): CustomDecorator<symbol> {
  return SetMetadata(REQUIRED_SCOPES, scopes);
}

/** Lets anyone past `TenantGuard`. */
export function Open(): CustomDecorator<symbol> {
  return SetMetadata(REQUIRED_SCOPES, 'open');
}

/** Counts a route's requests apart from the rest of a tenant's rate, because leases depend on them. */
export function CarriesHeartbeats(): MethodDecorator {
  return SetMetadata(CARRIES_HEARTBEATS, true);
}

/**
 * Authenticates the request, which fixes its tenant scope, and checks its scopes and its tenant's rate. A route that
 * declares no scopes is closed.
 */
@Injectable()
export class TenantGuard implements CanActivate {
  constructor(
    private readonly reflector: Reflector,
    private readonly access: Access,
    private readonly rates: TenantRates,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const declared = this.reflector.getAllAndOverride<ScopeNeed[] | 'open' | undefined>(REQUIRED_SCOPES, [
      context.getHandler(),
      context.getClass(),
    ]);
    if (declared === 'open') return true;
    if (declared === undefined)
      throw new ForbiddenError(
        'This route is closed, because it does not declare its scopes. Give it @RequireScopes or @Open.',
      );
    const request = context.switchToHttp().getRequest<Request>();
    const wantsPayloads = queryOf(request).some(
      ([key, value]) => key === 'include_payloads' && value === 'true',
    );
    const scopes: ScopeNeed[] = wantsPayloads ? [...declared, 'runs:payloads'] : declared;
    const identity = await this.access.identify(request, scopes);
    // An application may have this guard both globally and on the route.
    const isCounted = Caller.of(request) !== undefined;
    Caller.attach(request, identity, scopes, this.access);
    if (identity.principal.tenant !== UNSCOPED && !isCounted) {
      const tenant = tenantFilter(identity.principal.tenant);
      this.rates.admit(
        tenant,
        this.reflector.get<unknown>(CARRIES_HEARTBEATS, context.getHandler()) === true,
      );
      loopShare.notePresent(tenant);
    }
    return true;
  }
}
