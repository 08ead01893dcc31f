import { createParamDecorator } from '@nestjs/common';
import type { Request } from 'express';
import type { Principal, Reach, RunAccess } from '../domain/reach.js';
import { subjectKey } from '../domain/subjects.js';
import { tenantFilter, type TenantFilter, type TenantScope } from '../domain/tenant-scope.js';
import { audienceOf, type Audience } from '../pauses/rules/audience.js';
import type { ViewOptions } from '../store/call-options.js';
import type { Scope, ScopeNeed } from '../wire.js';
import { accessChanged } from './refusals.js';

const CALLER = Symbol('caller');
type WithCaller = Request & { [CALLER]?: Caller };

export interface Identity {
  principal: Principal;
  reach: Reach;
  run?: RunAccess;
}

export const holds = ({ principal }: Identity, scope: Scope) => principal.scopes.includes(scope);

/** For figures and results, whose view goes by the scope alone. */
export const sightOf = (caller: Identity): ViewOptions => ({
  audience: holds(caller, 'runs:payloads') ? 'payloads' : 'reader',
});

/** What repeats the guards' checks for a request that stays open. */
export interface AccessChecks {
  identify(request: Request, scopes: readonly ScopeNeed[]): Promise<Identity>;
  reachRun(identity: Identity, runId: string, scopes: readonly ScopeNeed[]): Promise<Identity>;
}

/** Equal for reaches that select the same runs, as far as can be told: two `allows` functions cannot be compared. */
const reachKey = ({ readers, runId, allows }: Reach) =>
  JSON.stringify([readers, runId, allows !== undefined]);

/** Equal for principals who are the same person, and are shown as much of a run. */
const viewerKey = (principal: Principal) =>
  JSON.stringify([subjectKey(principal.subject), audienceOf(principal)]);

/** Who is making a request, as the guards established it. */
export class Caller implements Identity {
  principal: Principal;
  reach: Reach;
  /** The run in the path, once `RunOwnershipGuard` has passed. */
  run: RunAccess | undefined;

  private constructor(
    identity: Identity,
    private readonly request: Request,
    private readonly scopes: readonly ScopeNeed[],
    private readonly checks: AccessChecks,
  ) {
    this.principal = identity.principal;
    this.reach = identity.reach;
  }

  static attach(
    request: Request,
    identity: Identity,
    scopes: readonly ScopeNeed[],
    checks: AccessChecks,
  ): void {
    (request as WithCaller)[CALLER] = new Caller(identity, request, scopes, checks);
  }

  /** Undefined where `TenantGuard` has not passed. */
  static of(request: Request): Caller | undefined {
    return (request as WithCaller)[CALLER];
  }

  /** Whose share of the process a request uses. Those that middleware reads before any guard have one between them. */
  static tenantKeyOf(request: Request): TenantFilter | undefined {
    const caller = Caller.of(request);
    return caller && tenantFilter(caller.tenant);
  }

  static required(request: Request): Caller {
    const caller = Caller.of(request);
    if (!caller) throw new Error('TenantGuard must run first');
    return caller;
  }

  get tenant(): TenantScope {
    return this.principal.tenant;
  }

  /** How much of a run they see, unless they ask for payloads. */
  get audience(): Audience {
    return audienceOf(this.principal);
  }

  /** The caller as they reach this run. Throws unless that is enough for the route. */
  onRun(runId: string): Promise<Identity> {
    return this.checks.reachRun(this, runId, this.scopes);
  }

  /** As `onRun`, for the run in the path. */
  async enterRun(runId: string): Promise<void> {
    Object.assign(this, await this.onRun(runId));
  }

  /** Throws what a new request would now be refused with. `sameReach` is for work that cannot adopt a changed reach. */
  async confirm({ sameReach = false } = {}): Promise<void> {
    const identity = await this.checks.identify(this.request, this.scopes);
    const now = this.run ? await this.checks.reachRun(identity, this.run.run_id, this.scopes) : identity;
    const isSame =
      now.principal.tenant === this.principal.tenant &&
      viewerKey(now.principal) === viewerKey(this.principal);
    if (!isSame || (sameReach && reachKey(now.reach) !== reachKey(this.reach))) throw accessChanged();
    Object.assign(this, now);
  }
}

/** A handler parameter that holds the `Caller`, behind `TenantGuard`. */
export const CurrentCaller = createParamDecorator((_: unknown, context) =>
  Caller.required(context.switchToHttp().getRequest()),
);
