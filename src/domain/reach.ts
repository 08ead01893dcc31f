import type { Run } from '../runs/runs.dto.js';
import { ForbiddenError } from './errors.js';
import { isSameSubject, shareAnEntry } from './subjects.js';
import type { TenantScope } from './tenant-scope.js';
import type { Scope, ScopeNeed } from './vocabulary.js';

/** Who is writing or answering. */
export interface Actor {
  subject: string;
  /** What people know them as. It is shown, and decides nothing. */
  name?: string;
  groups?: readonly string[];
  /** Other names of the same person, such as an e-mail address. They grant nothing: `exclude_owner` and a quorum bar by them. */
  aliases?: readonly string[];
  /** The API key in use, for the audit trail. */
  keyId?: string;
  /** The subject who issued that key. */
  keyIssuer?: string;
  /** They reach the run in question only as an approver whom it named. `RunOwnershipGuard` sets it. */
  isGuest?: boolean;
}

/** What a credential resolves to. */
export interface Principal extends Actor {
  tenant: TenantScope;
  scopes: readonly Scope[];
  /** Confines the credential to this run. */
  runId?: string;
  expiresAt?: Date;
}

/** The fields of a run that access is decided on. */
export interface RunAccess extends Pick<
  Run,
  | 'run_id'
  | 'tenant_id'
  | 'agent_name'
  | 'owner_id'
  | 'created_by'
  | 'shared_with'
  | 'labels'
  | 'started_queued'
> {
  /** The approvers whom its pauses named, with e-mail addresses in lower case. */
  guests: string[];
}

/** Which runs of a tenant scope a caller reaches. A run must meet every part that is present, so `{}` is all of them. */
export interface Reach {
  /** `user:` and `group:` entries, one of which must be a member or a guest of the run. Indexed. */
  readers?: readonly string[];
  runId?: string;
  /** Any other rule. Lists apply it to the runs that the parts above select, so their pages can be short. */
  allows?: (run: RunAccess) => boolean | Promise<boolean>;
}

export function actorEntries({ subject, groups = [] }: Actor): string[] {
  return [`user:${subject}`, ...groups.map((group) => `group:${group}`)];
}

export function namesOf({ subject, aliases = [] }: Actor): string[] {
  return [subject, ...aliases];
}

type Members = Pick<RunAccess, 'owner_id' | 'created_by' | 'shared_with' | 'agent_name' | 'started_queued'>;

export function membersOf(run: Members): string[] {
  const workers = run.started_queued ? [`group:agent:${run.agent_name}`] : [];
  return [`user:${run.owner_id}`, `user:${run.created_by}`, ...workers, ...run.shared_with];
}

export function reaches(reach: Reach, run: RunAccess): boolean | Promise<boolean> {
  const { readers = [], runId, allows } = reach;
  if (runId !== undefined && runId !== run.run_id) return false;
  if (isGuest(reach, run) && !shareAnEntry(readers, run.guests)) return false;
  return allows ? allows(run) : true;
}

/** Whether someone who reaches the run does so only as an approver whom it named. */
export function isGuest({ readers }: Reach, run: Members): boolean {
  // Most calls come from the worker that created the run.
  return (
    readers !== undefined && readers[0] !== `user:${run.created_by}` && !shareAnEntry(readers, membersOf(run))
  );
}

/** Whether the actor asked for the run's work, rather than did it. They may cancel it, and read its result. */
export function isRequester({ subject }: Actor, run: RunAccess): boolean {
  return run.started_queued && isSameSubject(subject, run.created_by);
}

/** The first need that the scopes do not meet, as a list of those that would. */
export function unmetNeed(
  scopes: readonly Scope[],
  needs: readonly ScopeNeed[],
): readonly Scope[] | undefined {
  const need = needs.find((each) =>
    typeof each === 'string' ? !scopes.includes(each) : !each.some((scope) => scopes.includes(scope)),
  );
  return typeof need === 'string' ? [need] : need;
}

/** All that a guest's scopes amount to on that run. */
const GUEST_SCOPES: readonly Scope[] = ['runs:read', 'runs:approve'];

export function asGuest<Given extends Actor & { scopes?: readonly Scope[] }>(actor: Given): Given {
  return { ...actor, isGuest: true, scopes: actor.scopes?.filter((scope) => GUEST_SCOPES.includes(scope)) };
}

export function assertNotGuest({ isGuest }: Pick<Actor, 'isGuest'>): void {
  if (isGuest) {
    throw new ForbiddenError(
      'You are a guest of this run: you may read it, and decide the approvals that name you. For more, ask its owner to share it.',
    );
  }
}

export function assertNotGuestOf(run: RunAccess, reach: Reach): void {
  assertNotGuest({ isGuest: isGuest(reach, run) });
}

/** With `runs:all`, every run; otherwise those that the principal owns, created, or has been shared. */
export function defaultReach(principal: Principal): Reach {
  return principal.scopes.includes('runs:all') ? {} : { readers: actorEntries(principal) };
}
