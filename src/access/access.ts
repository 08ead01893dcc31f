import { Injectable } from '@nestjs/common';
import type { Request } from 'express';
import { Hooks, type Authenticator } from '../config/options.js';
import { Database } from '../database/database.js';
import { UnauthenticatedError } from '../domain/errors.js';
import {
  asGuest,
  assertNotGuest,
  defaultReach,
  isGuest,
  unmetNeed,
  type Principal,
  type Reach,
} from '../domain/reach.js';
import { tenantFilter } from '../domain/tenant-scope.js';
import { isNamedIn } from '../pauses/rules/stored-pause.js';
import { RunStore } from '../store/run-store.js';
import type { ScopeNeed } from '../wire.js';
import { BearerAuthenticator } from './bearer-authenticator.js';
import type { AccessChecks, Identity } from './caller.js';
import { checkedAuthenticator } from './own-authenticator.js';
import { expiredCredential, MissingScopeError } from './refusals.js';

/** The two checks that every request passes, and that every open feed passes again each second. */
@Injectable()
export class Access implements AccessChecks {
  private readonly authenticate: Authenticator;

  constructor(
    private readonly hooks: Hooks,
    bearer: BearerAuthenticator,
    private readonly store: RunStore,
    private readonly database: Database,
  ) {
    this.authenticate = hooks.authenticator ? checkedAuthenticator(hooks.authenticator) : bearer.authenticate;
  }

  async identify(request: Request, scopes: readonly ScopeNeed[]): Promise<Identity> {
    const principal = await this.authenticate(request);
    if (!principal) throw new UnauthenticatedError();
    if (principal.expiresAt && principal.expiresAt.getTime() <= Date.now()) throw expiredCredential();
    tenantFilter(principal.tenant);
    const lacking = unmetNeed(principal.scopes, scopes);
    if (lacking) throw new MissingScopeError(lacking);
    return { principal, reach: await this.reachOf(principal) };
  }

  /** A credential that is confined to one run stays so, whatever the policy says. */
  async reachOf(principal: Principal): Promise<Reach> {
    const reach = await (this.hooks.runAccess ?? defaultReach)(principal);
    if (typeof reach !== 'object' || (reach as unknown) === null)
      throw new TypeError('The run access policy must return an object');
    if (principal.runId === undefined) return reach;
    return (reach.runId ?? principal.runId) === principal.runId
      ? { ...reach, runId: principal.runId }
      : { readers: [] };
  }

  /** A guest comes out with only the scopes that a guest can use, and is refused where the route needs another. */
  async reachRun(
    { principal, reach }: Identity,
    runId: string,
    scopes: readonly ScopeNeed[],
  ): Promise<Identity> {
    const run = await this.store
      .getRunAccess(principal.tenant, runId, { reach })
      .catch(async (error: unknown) => {
        // To a retried erasure, "not found" says that it is done.
        if (scopes.includes('runs:erase')) await this.database.awaitStandby();
        throw error;
      });
    if (!isGuest(reach, run)) return { principal, reach, run };
    const guest = asGuest(principal);
    if (unmetNeed(guest.scopes, scopes)) assertNotGuest(guest);
    return { principal: guest, reach, run };
  }

  /** Refuses a guest while the run waits on a pause that does not name them. */
  async assertMaySeePause({ principal }: Identity, runId: string): Promise<void> {
    const pause = await this.store.getPending(principal.tenant, runId, { audience: 'guest' });
    if (pause && !isNamedIn(pause, principal)) assertNotGuest(principal);
  }
}
