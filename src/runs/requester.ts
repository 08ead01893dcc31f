/** What a caller may see of a run and do with it: by their scopes, or as the one who started it queued. */
import { holds, sightOf, type Identity } from '../access/caller.js';
import { ForbiddenError } from '../domain/errors.js';
import { isRequester, type RunAccess } from '../domain/reach.js';
import type { RunStore } from '../store/run-store.js';
import type { Scope } from '../wire.js';
import type { ResultQuery, RunResult } from './runs.dto.js';

export const RESULT_SCOPES: Scope[] = ['runs:start', 'runs:write', 'runs:payloads'];

export function assertRequesterOr(caller: Identity, scope: Scope): void {
  if (!holds(caller, scope) && !isRequester(caller.principal, caller.run as RunAccess))
    throw new ForbiddenError(`This needs the scope ${scope}, unless you started the run with queued: true.`);
}

/** @param onRun gives the caller as they reach the run now. It is asked again after the wait, as that may have changed. */
export async function waitForResult(
  store: RunStore,
  onRun: () => Identity | Promise<Identity>,
  query: ResultQuery,
  signal: AbortSignal,
): Promise<RunResult | null> {
  const before = await onRun();
  assertRequesterOr(before, 'runs:payloads');
  const options = { ...sightOf(before), signal, asText: true };
  const result = await store.getResult(
    before.principal.tenant,
    (before.run as RunAccess).run_id,
    query,
    options,
  );
  if (!result) return null;
  const after = await onRun();
  assertRequesterOr(after, 'runs:payloads');
  return { ...result, error: holds(after, 'runs:payloads') ? result.error : undefined };
}
