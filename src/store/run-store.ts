import { Injectable } from '@nestjs/common';
import { v7 as uuidv7 } from 'uuid';
import { tenantOrNull } from '../database/tenant-sql.js';
import { assertNotGuest, isGuest, type Actor, type RunAccess } from '../domain/reach.js';
import { assertUnscoped, tenantFilter, type TenantScope, type UNSCOPED } from '../domain/tenant-scope.js';
import { AppendManyRequest, AppendRequest, type Appended, type RunAppend } from '../events/events.dto.js';
import { encodeRunAppend, type EncodedEvent } from '../events/rules/stored-events.js';
import { ApprovalRequest, InputRequest, ResumeRequest, ToolResultsRequest } from '../pauses/answers.dto.js';
import { ClaimNextRequest, ClaimRequest, type Claim } from '../pauses/claims.dto.js';
import { PauseRequest, type PendingPause } from '../pauses/pauses.dto.js';
import { openPause } from '../pauses/rules/pause-transitions.js';
import { pendingPause } from '../pauses/rules/pause-views.js';
import type { Answer } from '../pauses/rules/resolve-answer.js';
import { cancelRun, finishRun, setAccess } from '../runs/rules/run-transitions.js';
import type { Transition } from '../runs/rules/snapshot.js';
import {
  AccessRequest,
  CancelRequest,
  CreateRunRequest,
  FinishRequest,
  type Heartbeat,
  type Run,
} from '../runs/runs.dto.js';
import { checked, checkedName } from '../validation/check.js';
import {
  checkedActor,
  checkedAudience,
  checkedClaimId,
  checkedIdempotencyKey,
  checkedRunId,
  receiptKey,
  type ClaimHolder,
  type ClaimOptions,
  type ListOptions,
  type ViewOptions,
  type WriteOptions,
} from './call-options.js';
import { queueKey } from './reads/claimable.js';
import { readPause } from './reads/pause-queries.js';
import type { CreatedRun } from './results.js';
import { encodeLine } from './rows/event-chunk.js';
import { RunReads } from './run-reads.js';
import { Deadlines } from './upkeep/deadlines.js';
import { Erasure } from './upkeep/erasure.js';
import { batchKey } from './writes/append-statement.js';
import { Appends } from './writes/appends.js';
import { Claims, forCaller } from './writes/claims.js';
import { hashText, hashValue } from './writes/receipts.js';
import { RunCreation } from './writes/run-creation.js';
import { RunTransactions, type Target } from './writes/run-transactions.js';
import { WaitingClaims } from './writes/waiting-claims.js';

function target(scope: TenantScope, runId: string): Target {
  return { tenant: tenantFilter(scope), runId: checkedRunId(runId) };
}

/** For a write that takes an idempotency key, and that a guest may not make. */
function memberTarget(
  scope: TenantScope,
  runId: string,
  options: WriteOptions & ClaimHolder,
  request: () => Buffer,
): Target {
  const { tenant, runId: id } = target(scope, runId);
  const receipt = receiptKey(options, request);
  assertNotGuest(options.actor);
  return { tenant, runId: id, receipt };
}

/** For a write that a worker makes under its claim. */
const workerTarget: typeof memberTarget = (scope, runId, options, request) =>
  Object.assign(memberTarget(scope, runId, options, request), { claimId: checkedClaimId(options) });

/** Work that time calls for, not a request. */
export type Chore = 'expire pauses' | 'end lost runs' | 'finish erasures' | 'apply retention';

/**
 * Reads and writes runs. Every call names its tenant scope, and a run outside it is `RunNotFoundError`. Whether the
 * caller reaches a run inside that scope is for `RunOwnershipGuard`, or the application, to check first.
 */
@Injectable()
export class RunStore extends RunReads {
  constructor(
    private readonly creation: RunCreation,
    private readonly appends: Appends,
    private readonly transactions: RunTransactions,
    private readonly claims: Claims,
    private readonly waiting: WaitingClaims,
    private readonly deadlines: Deadlines,
    private readonly erasure: Erasure,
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

  /** All or nothing. Appends to one run are stored in the order of the calls. */
  async append(
    scope: TenantScope,
    runId: string,
    request: AppendRequest,
    options: WriteOptions & ClaimHolder,
  ): Promise<Appended> {
    // The check has encoded them.
    const events = checked(AppendRequest, request).events as EncodedEvent[];
    const run = workerTarget(scope, runId, options, () => hashText(events.map(encodeLine).join('\n')));
    return this.appends.append(Object.assign(run, { events }));
  }

  /** Appends and heartbeats for many runs, each of which the actor must reach. Each succeeds or fails by itself. */
  async appendMany(
    scope: TenantScope,
    request: AppendManyRequest,
    options: ListOptions & { actor: Actor },
  ): Promise<PromiseSettledResult<Appended | Heartbeat>[]> {
    const [tenant, { appends }] = [tenantFilter(scope), checked(AppendManyRequest, request)];
    assertNotGuest(checkedActor(options));
    const { reach = {} } = options;
    // The entries of one run wait for one decision, which keeps them in order however long that takes.
    const decisions = new Map<string, Promise<RunAccess>>();
    const appendOne = async (entry: RunAppend) => {
      const { runId, claimId, batch, events } = encodeRunAppend(entry);
      let reached = decisions.get(runId);
      if (!reached) decisions.set(runId, (reached = this.runs.getReached(tenant, runId, reach)));
      assertNotGuest({ isGuest: isGuest(reach, await reached) });
      const key = batch === undefined ? undefined : batchKey(claimId, batch);
      const appended = await this.appends.append({
        tenant,
        runId,
        claimId,
        batch: key,
        events,
        isShared: true,
      });
      return key ? appended : { cancel_requested: appended.cancel_requested };
    };
    return Promise.allSettled(appends.map(appendOne));
  }

  async pause(
    scope: TenantScope,
    runId: string,
    request: PauseRequest,
    options: WriteOptions & ClaimHolder & ViewOptions,
  ): Promise<PendingPause> {
    const [pause, audience] = [checked(PauseRequest, request), checkedAudience(options)];
    const hash = () => hashValue({ pause: { ...pause, tool_calls: pause.tool_calls ?? [] } });
    const run = workerTarget(scope, runId, options, hash);
    const { written, current } = await this.transactions.change(run, (snapshot) =>
      openPause(snapshot, uuidv7(), pause, options.actor),
    );
    const isCurrent = current.pause?.pause_id === written.lastPauseId;
    return pendingPause(
      isCurrent ? current.pause : await readPause(this.database.writing(run.tenant), written.lastPauseId),
      audience,
    );
  }

  /** Renews the run's lease. */
  async heartbeat(scope: TenantScope, runId: string, options?: ClaimHolder): Promise<Heartbeat> {
    const { cancel_requested } = await this.appends.append({
      ...target(scope, runId),
      claimId: checkedClaimId(options),
      events: [],
    });
    return { cancel_requested };
  }

  /** Ending a run as cancelled cancels its descendants too. */
  async finish(
    scope: TenantScope,
    runId: string,
    request: FinishRequest,
    options: WriteOptions & ClaimHolder,
  ): Promise<Run> {
    const finish = checked(FinishRequest, request);
    const run = workerTarget(scope, runId, options, () => hashValue({ finish }));
    const cancel: Transition = (snapshot) => cancelRun(snapshot, false, options.actor);
    const ofDescendants = finish.status === 'cancelled' ? cancel : undefined;
    return this.change(run, (snapshot) => finishRun(snapshot, finish, options.actor), ofDescendants);
  }

  /** Takes an answered run. Null while it is still paused. */
  async claim(
    scope: TenantScope,
    runId: string,
    request: ClaimRequest,
    options: ClaimOptions,
  ): Promise<Claim | null> {
    const { wait_s = 0, lease_s } = checked(ClaimRequest, request);
    const run = memberTarget(scope, runId, options, () => hashValue({ claim: { lease_s } }));
    const [{ tenant, runId: id }, { signal }] = [run, options];
    const wait = { tenant, lineKey: id, awaited: id, waitS: wait_s, signal };
    return forCaller(await this.waiting.claim(wait, () => this.claims.claimRun(run, lease_s)), options);
  }

  /** Takes the agent's longest-queued run. Null if there is none. */
  async claimNext(
    scope: TenantScope,
    request: ClaimNextRequest,
    options: ClaimOptions & ListOptions,
  ): Promise<Claim | null> {
    const tenant = tenantFilter(scope);
    const { agent_name, wait_s = 0, lease_s } = checked(ClaimNextRequest, request);
    const receipt = receiptKey(options, () => hashValue({ agent_name, lease_s }), [tenantOrNull(tenant)]);
    const queue = { tenant, agentName: agent_name, reach: options.reach ?? {} };
    const wait = { tenant, lineKey: queueKey(queue), awaited: queue, waitS: wait_s, signal: options.signal };
    return forCaller(
      await this.waiting.claim(wait, () => this.claims.claimNext(queue, lease_s, receipt)),
      options,
    );
  }

  /** Approves or rejects the calls of an `approval` pause. */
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
    const [run, access] = [target(scope, runId), checked(AccessRequest, request)];
    return this.change(run, (snapshot) => setAccess(snapshot, access, options?.onlyIfHeldBy));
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
      case 'end lost runs':
        return this.deadlines.endLostRuns();
      case 'finish erasures':
        return this.erasure.resume();
      case 'apply retention':
        return this.erasure.applyRetention();
    }
  }

  private async change(run: Target, transition: Transition, ofDescendants?: Transition): Promise<Run> {
    return (await this.transactions.change(run, transition, ofDescendants)).written.run;
  }

  private answer(scope: TenantScope, runId: string, answer: Answer, options: WriteOptions): Promise<Run> {
    const run = target(scope, runId);
    const receipt = receiptKey(options, () => hashValue({ kind: answer.form, request: answer.request }));
    if (answer.form !== 'approval') assertNotGuest(options.actor);
    return this.answering.answer({ ...run, receipt }, answer, options.actor);
  }
}
