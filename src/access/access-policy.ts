import { actorEntries, type Principal, type Reach } from '../domain/reach.js';

/** Says which runs of its tenant scope a principal reaches. It is asked on every request, and each second for an open feed. */
export type RunAccessPolicy = (principal: Principal) => Reach | Promise<Reach>;

/** With `runs:all`, every run; otherwise those that the principal owns, created, or has been shared. */
export function defaultReach(principal: Principal): Reach {
  return principal.scopes.includes('runs:all') ? {} : { readers: actorEntries(principal) };
}

export class AccessPolicy {
  constructor(private readonly policy: RunAccessPolicy = defaultReach) {}

  /** A credential that is confined to one run stays so, whatever the policy says. */
  async reachOf(principal: Principal): Promise<Reach> {
    const reach = await this.policy(principal);
    if (typeof reach !== 'object' || (reach as unknown) === null)
      throw new TypeError('The run access policy must return an object');
    if (principal.runId === undefined) return reach;
    return (reach.runId ?? principal.runId) === principal.runId
      ? { ...reach, runId: principal.runId }
      : { readers: [] };
  }
}
