import { Inject } from '@nestjs/common';
import { v7 as uuidv7 } from 'uuid';
import {
  AskAgainRequest,
  CheckpointRequest,
  ClaimNextRequest,
  ClaimRequest,
  ReleaseRequest,
  type ClaimFor,
} from '../claims/claims.dto.js';
import { askAgain } from '../claims/rules/ask-again.js';
import { releaseRun, saveCheckpoint } from '../claims/rules/claim-transitions.js';
import { tenantOrNull } from '../database/tenant-sql.js';
import { assertNotGuest, assertNotGuestOf, type Actor, type RunAccess } from '../domain/reach.js';
import { tenantFilter, type TenantScope } from '../domain/tenant-scope.js';
import { AppendManyRequest, AppendRequest, type Appended, type RunAppend } from '../events/events.dto.js';
import { encodeRunAppend, type EncodedEvent } from '../events/rules/stored-events.js';
import { PauseRequest, type PendingPause } from '../pauses/pauses.dto.js';
import type { Audience } from '../pauses/rules/audience.js';
import { openPause } from '../pauses/rules/pause-transitions.js';
import { pendingPause } from '../pauses/rules/pause-views.js';
import { cancelRun, finishRun } from '../runs/rules/run-transitions.js';
import type { Transition } from '../runs/rules/snapshot.js';
import { FinishRequest, type Heartbeat, type Run } from '../runs/runs.dto.js';
import { checked } from '../validation/check.js';
import {
  checkedActor,
  checkedAudience,
  checkedClaimId,
  receiptKey,
  type ClaimHolder,
  type ClaimOptions,
  type ListOptions,
  type ViewOptions,
  type WriteOptions,
} from './call-options.js';
import { readOpenedPause, readPause } from './reads/pause-queries.js';
import { encodeLine } from './rows/event-chunk.js';
import { RunReads } from './run-reads.js';
import { memberTarget, runTarget, workerTarget } from './targets.js';
import { batchKey } from './writes/append-statement.js';
import { Appends } from './writes/appends.js';
import { claimForCaller, Claims } from './writes/claims.js';
import { hashText, hashValue } from './writes/receipts.js';
import { RunTransactions, type Target } from './writes/run-transactions.js';
import { WaitingClaims } from './writes/waiting-claims.js';

/** The part of `RunStore` that a worker calls: taking a run, and the writes under its claim. */
export abstract class WorkerWrites extends RunReads {
  @Inject(Appends) private readonly appends!: Appends;
  @Inject(RunTransactions) private readonly transactions!: RunTransactions;
  @Inject(Claims) private readonly claims!: Claims;
  @Inject(WaitingClaims) private readonly waiting!: WaitingClaims;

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
      const reached = decisions.getOrInsertComputed(runId, () => this.runs.getReached(tenant, runId, reach));
      assertNotGuestOf(await reached, reach);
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
    return this.open(run, (snapshot) => openPause(snapshot, uuidv7(), pause, options.actor), audience);
  }

  /** Pauses on a new approval of calls that are in doubt. The next claim has the last pause's other calls too. */
  async askAgain(
    scope: TenantScope,
    runId: string,
    request: AskAgainRequest,
    options: WriteOptions & ClaimHolder & ViewOptions,
  ): Promise<PendingPause> {
    const [again, audience] = [checked(AskAgainRequest, request), checkedAudience(options)];
    const run = workerTarget(scope, runId, options, () => hashValue({ again }));
    const { last_pause_id } = await this.runs.get(run.tenant, run.runId);
    const last = last_pause_id
      ? await readPause(this.database.writing(run.tenant), last_pause_id)
      : undefined;
    return this.open(run, (snapshot) => askAgain(snapshot, uuidv7(), again, last, options.actor), audience);
  }

  /** Replaces the run's checkpoint, and renews its lease. */
  async checkpoint(
    scope: TenantScope,
    runId: string,
    request: CheckpointRequest,
    options: WriteOptions & ClaimHolder,
  ): Promise<Run> {
    const saved = checked(CheckpointRequest, request);
    const run = workerTarget(scope, runId, options, () => hashValue({ saved }));
    return this.change(run, (snapshot) => saveCheckpoint(snapshot, saved));
  }

  /** Queues the run for another worker, at no cost in attempts. */
  async release(
    scope: TenantScope,
    runId: string,
    request: ReleaseRequest,
    options: WriteOptions & ClaimHolder,
  ): Promise<Run> {
    const release = checked(ReleaseRequest, request);
    const run = workerTarget(scope, runId, options, () => hashValue({ release }));
    return this.change(run, (snapshot) => releaseRun(snapshot, release));
  }

  /** Renews the run's lease. */
  async heartbeat(scope: TenantScope, runId: string, options?: ClaimHolder): Promise<Heartbeat> {
    const { cancel_requested } = await this.appends.append({
      ...runTarget(scope, runId),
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

  /** Takes a queued run. Null while it is still paused. */
  async claim<Request extends ClaimRequest>(
    scope: TenantScope,
    runId: string,
    request: Request,
    options: ClaimOptions,
  ): Promise<ClaimFor<Request> | null> {
    const { wait_s = 0, ...terms } = checked(ClaimRequest, request);
    const run = memberTarget(scope, runId, options, () => hashValue({ claim: terms }));
    const [{ tenant, runId: id }, { signal }] = [run, options];
    const wait = { tenant, awaited: id, waitS: wait_s, signal };
    const claim = await this.waiting.claim(wait, () => this.claims.claimRun(run, terms));
    return (claim && claimForCaller(claim, options)) as ClaimFor<Request> | null;
  }

  /** Takes the agent's longest-queued run. Null if there is none. */
  async claimNext<Request extends ClaimNextRequest>(
    scope: TenantScope,
    request: Request,
    options: ClaimOptions & ListOptions,
  ): Promise<ClaimFor<Request> | null> {
    const tenant = tenantFilter(scope);
    const { wait_s = 0, ...terms } = checked(ClaimNextRequest, request);
    const receipt = receiptKey(options, () => hashValue(terms), [tenantOrNull(tenant)]);
    const { agent_name: agentName, resumable: isResumable = false } = terms;
    const queue = { tenant, agentName, isResumable, reach: options.reach ?? {} };
    const wait = { tenant, awaited: queue, waitS: wait_s, signal: options.signal };
    const claim = await this.waiting.claim(wait, (news) =>
      this.claims.claimNext(queue, terms, receipt, news),
    );
    return (claim && claimForCaller(claim, options)) as ClaimFor<Request> | null;
  }

  protected async change(run: Target, transition: Transition, ofDescendants?: Transition): Promise<Run> {
    return (await this.transactions.change(run, transition, ofDescendants)).written.run;
  }

  private async open(run: Target, transition: Transition, audience: Audience): Promise<PendingPause> {
    const { written, current } = await this.transactions.change(run, transition);
    // A repeated request has logged nothing.
    const opened = current.events.length > 0 ? current.pause : undefined;
    return pendingPause(
      opened ?? (await readOpenedPause(this.database.writing(run.tenant), run.tenant, written.lastPauseId)),
      audience,
    );
  }
}
