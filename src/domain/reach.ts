import type { TenantScope } from './tenant-scope.js';
import type { Run, Scope } from './wire.js';

/** Who is writing or answering. */
export interface Actor {
  subject: string;
  groups?: readonly string[];
  /** Other names of the same person, such as an e-mail address. They grant nothing: `exclude_owner` bars by them. */
  aliases?: readonly string[];
  /** The API key in use, for the audit trail. */
  keyId?: string;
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
  'run_id' | 'tenant_id' | 'agent_name' | 'owner_id' | 'shared_with' | 'labels'
> {
  created_by: string;
}

/** Which runs of a tenant scope a caller reaches. A run must meet every part that is present, so `{}` is all of them. */
export interface Reach {
  /** `user:` and `group:` entries, one of which must be the run's owner, its creator, or in its `shared_with`. Indexed. */
  readers?: readonly string[];
  runId?: string;
  /** Any other rule. Lists apply it to the runs that the parts above select, so their pages can be short. */
  allows?: (run: RunAccess) => boolean | Promise<boolean>;
}

export function actorEntries({ subject, groups = [] }: Actor): string[] {
  return [`user:${subject}`, ...groups.map((group) => `group:${group}`)];
}

export function readersOf(run: Pick<RunAccess, 'owner_id' | 'created_by' | 'shared_with'>): string[] {
  return [`user:${run.owner_id}`, `user:${run.created_by}`, ...run.shared_with];
}

export function reaches({ readers, runId, allows }: Reach, run: RunAccess): boolean | Promise<boolean> {
  if (runId !== undefined && runId !== run.run_id) return false;
  if (readers && !readersOf(run).some((reader) => readers.includes(reader))) return false;
  return allows ? allows(run) : true;
}
