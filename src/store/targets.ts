/** The run that a store call writes to, from its checked arguments. */
import { assertNotGuest } from '../domain/reach.js';
import { tenantFilter, type TenantScope } from '../domain/tenant-scope.js';
import {
  checkedClaimId,
  checkedRunId,
  receiptKey,
  type ClaimHolder,
  type WriteOptions,
} from './call-options.js';
import type { Target } from './writes/run-transactions.js';

export function runTarget(scope: TenantScope, runId: string): Target {
  return { tenant: tenantFilter(scope), runId: checkedRunId(runId) };
}

/** For a write that takes an idempotency key, and that a guest may not make. */
export function memberTarget(
  scope: TenantScope,
  runId: string,
  options: WriteOptions & ClaimHolder,
  request: () => Buffer,
): Target {
  const { tenant, runId: id } = runTarget(scope, runId);
  const receipt = receiptKey(options, request);
  assertNotGuest(options.actor);
  return { tenant, runId: id, receipt };
}

/** For a write that a worker makes under its claim. */
export const workerTarget: typeof memberTarget = (scope, runId, options, request) =>
  Object.assign(memberTarget(scope, runId, options, request), {
    isByWorker: true,
    claimId: checkedClaimId(options),
  });
