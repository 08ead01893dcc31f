import { Injectable } from '@nestjs/common';
import { assertNotGuest } from '../domain/reach.js';
import { assertUnscoped, tenantFilter, type TenantScope, type UNSCOPED } from '../domain/tenant-scope.js';
import { ApprovalRequest, InputRequest, ResumeRequest, ToolResultsRequest } from '../pauses/answers.dto.js';
import { ApproversRequest } from '../pauses/approvals.dto.js';
import { reassign } from '../pauses/rules/reassignment.js';
import type { Answer } from '../pauses/rules/resolve-answer.js';
import { cancelRun, setAccess, setLabels } from '../runs/rules/run-transitions.js';
import type { Transition } from '../runs/rules/snapshot.js';
import { AccessRequest, CancelRequest, CreateRunRequest, LabelsRequest, type Run } from '../runs/runs.dto.js';
import { StatsQuery, type Stats } from '../stats/stats.dto.js';
import { checked, checkedName } from '../validation/check.js';
import {
  checkedActor,
  checkedAudience,
  checkedIdempotencyKey,
  checkedRunId,
  receiptKey,
  type ListOptions,
  type ViewOptions,
  type WriteOptions,
} from './call-options.js';
import type { CreatedRun } from './results.js';
import { Rollups } from './stats/rollups.js';
import { Statistics } from './stats/statistics.js';
import { memberTarget, runTarget } from './targets.js';
import { Deadlines } from './upkeep/deadlines.js';
import { Erasure } from './upkeep/erasure.js';
import { WorkerWrites } from './worker-writes.js';
import { hashValue } from './writes/receipts.js';
import { RunCreation } from './writes/run-creation.js';

/** Work that time calls for, not a request. */
export type Chore =
  | 'expire pauses'
  | 'escalate pauses'
  | 'end unstarted runs'
  | 'end lost runs'
  | 'roll up runs'
  | 'finish erasures'
  | 'forget former access'
  | 'apply retention';

/**
 * Reads and writes runs. Every call names its tenant scope, and a run outside it is `RunNotFoundError`. Whether the
 * caller reaches a run inside that scope is for `RunOwnershipGuard`, or the application, to check first.
 */
@Injectable()
export class RunStore extends WorkerWrites {
  constructor(
    private readonly creation: RunCreation,
    private readonly deadlines: Deadlines,
    private readonly erasure: Erasure,
    private readonly statistics: Statistics,
    private readonly rollups: Rollups,
  ) {
    super();
  }

  /** `reach` applies to `parent_run_id`. */
  async createRun(
    scope: TenantScope,
    request: CreateRunRequest,
    options: ListOptions & WriteOptions,
  ): Promise<CreatedRun> {
    const start = {
      tenant: tenantFilter(scope),
      request: checked(CreateRunRequest, request),
      actor: checkedActor(options),
      reach: options.reach ?? {},
      idempotencyKey: checkedIdempotencyKey(options),
    };
    if (start.request.parent_run_id) assertNotGuest(start.actor);
    return this.creation.create(start);
  }

  /** Counts the runs that were created in a range, as they stand now. Usage is shown as `listRuns` shows each run's. */
  async getStats(
    scope: TenantScope,
    query: StatsQuery = {},
    options?: ListOptions & ViewOptions,
  ): Promise<Stats> {
    const [tenant, reach] = [tenantFilter(scope), options?.reach ?? {}];
    return this.statistics.get(tenant, reach, checked(StatsQuery, query), checkedAudience(options));
  }

  /** Approves or rejects the calls of an `approval` pause. The run still waits if it needs more people. */
  async submitApproval(
    scope: TenantScope,
    runId: string,
    request: ApprovalRequest,
    options: WriteOptions,
  ): Promise<Run> {
    const answer = { form: 'approval', request: checked(ApprovalRequest, request) } as const;
    return this.answer(scope, runId, answer, options);
  }

  async submitInput(
    scope: TenantScope,
    runId: string,
    request: InputRequest,
    options: WriteOptions,
  ): Promise<Run> {
    return this.answer(scope, runId, { form: 'input', request: checked(InputRequest, request) }, options);
  }

  async submitToolResults(
    scope: TenantScope,
    runId: string,
    request: ToolResultsRequest,
    options: WriteOptions,
  ): Promise<Run> {
    const answer = { form: 'client_tool', request: checked(ToolResultsRequest, request) } as const;
    return this.answer(scope, runId, answer, options);
  }

  /** Answers a pause of the kind `paused`, and no other. */
  async resume(
    scope: TenantScope,
    runId: string,
    request: ResumeRequest,
    options: WriteOptions,
  ): Promise<Run> {
    return this.answer(scope, runId, { form: 'paused', request: checked(ResumeRequest, request) }, options);
  }

  /** Replaces the approvers of the active approval. The actor can then no longer decide it. */
  async setApprovers(
    scope: TenantScope,
    runId: string,
    request: ApproversRequest,
    options: WriteOptions,
  ): Promise<Run> {
    const reassignment = checked(ApproversRequest, request);
    const run = memberTarget(scope, runId, options, () => hashValue({ reassignment }));
    return this.change(run, (snapshot) => reassign(snapshot, reassignment, options.actor));
  }

  /** Reaches the run's unfinished descendants too. */
  async cancel(
    scope: TenantScope,
    runId: string,
    request: CancelRequest,
    options: WriteOptions,
  ): Promise<Run> {
    const { force = false } = checked(CancelRequest, request);
    const run = memberTarget(scope, runId, options, () => hashValue({ cancel: { force } }));
    const cancel: Transition = (snapshot) => cancelRun(snapshot, force, options.actor);
    return this.change(run, cancel, cancel);
  }

  /** With `onlyIfHeldBy`, that subject must be the run's owner or creator at the moment of the change. */
  async setAccess(
    scope: TenantScope,
    runId: string,
    request: AccessRequest,
    options?: { onlyIfHeldBy?: string },
  ): Promise<Run> {
    const [run, access] = [runTarget(scope, runId), checked(AccessRequest, request)];
    return this.change(run, (snapshot) => setAccess(snapshot, access, options?.onlyIfHeldBy));
  }

  /** Sets some labels, and removes those that are null. `onlyIfHeldBy` is as for `setAccess`. */
  async setLabels(
    scope: TenantScope,
    runId: string,
    request: LabelsRequest,
    options?: { onlyIfHeldBy?: string },
  ): Promise<Run> {
    const [run, labels] = [runTarget(scope, runId), checked(LabelsRequest, request)];
    return this.change(run, (snapshot) => setLabels(snapshot, labels, options?.onlyIfHeldBy));
  }

  /** Deletes a run with its events and pauses. */
  async eraseRun(scope: TenantScope, runId: string): Promise<void> {
    return this.erasure.eraseRun(tenantFilter(scope), checkedRunId(runId));
  }

  /** Deletes every run of the tenant scope, or of one owner in it, in batches. Returns how many. */
  async eraseRuns(
    scope: TenantScope,
    options: { ownerId?: string; onProgress?: (erased: number) => void } = {},
  ): Promise<number> {
    // An owner that came out undefined must not widen the erasure to the whole tenant.
    const ownerId = 'ownerId' in options ? checkedName(options.ownerId, 'ownerId') : undefined;
    return this.erasure.eraseAll(tenantFilter(scope), ownerId, options.onProgress);
  }

  /** Does one bounded piece of a chore, and says whether there may be more. Any instance may, at any time. */
  async sweep(scope: typeof UNSCOPED, chore: Chore): Promise<boolean> {
    assertUnscoped(scope);
    switch (chore) {
      case 'expire pauses':
        return this.deadlines.expirePauses();
      case 'escalate pauses':
        return this.deadlines.escalatePauses();
      case 'end unstarted runs':
        return this.deadlines.endUnstartedRuns();
      case 'end lost runs':
        return this.deadlines.endLostRuns();
      case 'roll up runs':
        return this.rollups.advance();
      case 'finish erasures':
        return this.erasure.resume();
      case 'forget former access':
        return this.erasure.forgetFormerAccess();
      case 'apply retention':
        return this.erasure.applyRetention();
    }
  }

  private answer(scope: TenantScope, runId: string, answer: Answer, options: WriteOptions): Promise<Run> {
    const run = runTarget(scope, runId);
    const receipt = receiptKey(options, () => hashValue({ kind: answer.form, request: answer.request }));
    if (answer.form !== 'approval') assertNotGuest(options.actor);
    return this.answering.answer({ ...run, receipt }, answer, options.actor);
  }
}
