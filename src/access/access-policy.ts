import { Injectable } from '@nestjs/common';
import { Hooks } from '../config/hooks.js';
import { actorEntries, type Principal, type Reach } from '../domain/reach.js';

/** With `runs:all`, every run; otherwise those that the principal owns, created, or has been shared. */
export function defaultReach(principal: Principal): Reach {
  return principal.scopes.includes('runs:all') ? {} : { readers: actorEntries(principal) };
}

@Injectable()
export class AccessPolicy {
  constructor(private readonly hooks: Hooks) {}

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
}
