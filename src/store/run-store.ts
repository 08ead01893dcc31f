import { Injectable } from '@nestjs/common';
import type { Answer } from '../domain/answers.js';
import {
  ApprovalRequest,
  InputRequest,
  ResumeRequest,
  ToolResultsRequest,
} from '../domain/arguments/answers.js';
import { AppendRequest, EventsQuery } from '../domain/arguments/events.js';
import {
  ClaimNextRequest,
  ClaimRequest,
  InboxQuery,
  PauseRequest,
  PausesQuery,
} from '../domain/arguments/pauses.js';
import { name } from '../domain/arguments/rules.js';
import {
  AccessRequest,
  CancelRequest,
  CreateRunRequest,
  FinishRequest,
  RunsQuery,
} from '../domain/arguments/runs.js';
import { checked, checkedValue } from '../domain/arguments/shape.js';
import type { StoredEvent } from '../domain/events.js';
import { assertNotGuest, type Actor, type RunAccess } from '../domain/reach.js';
import { tenantFilter, type TenantScope } from '../domain/tenant-scope.js';
import type * as wire from '../domain/wire.js';
import { auditedPause, pendingPause } from '../views/pause-views.js';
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
import { History } from './reads/history.js';
import { PauseQueries } from './reads/pause-queries.js';
import { RunLists } from './reads/run-lists.js';
import { RunQueries } from './reads/run-queries.js';
import { encodeLine } from './rows/event-chunk.js';
import { toRun } from './rows/run-row.js';
import { Erasure } from './upkeep/erasure.js';
import { Answers, type Viewer } from './writes/answers.js';
import { Appends } from './writes/appends.js';
import { Claims } from './writes/claims.js';
import { hashText, hashValue } from './writes/receipts.js';
import { RunCreation, type CreatedRun } from './writes/run-creation.js';
import type { Target } from './writes/run-transactions.js';
import { RunWrites } from './writes/run-writes.js';
import { WaitingClaims } from './writes/waiting-claims.js';

function target(scope: TenantScope, runId: string, options?: WriteOptions, request?: () => Buffer): Target {
  return {
    tenant: tenantFilter(scope),
    runId: checkedRunId(runId),
    receipt: request && receiptKey(options as WriteOptions, request),
  };
}

/** For a write that a guest may not make. */
function memberTarget(
  scope: TenantScope,
  runId: string,
  options: WriteOptions,
  request: () => Buffer,
): Target {
  const checkedTarget = target(scope, runId, options, request);
  assertNotGuest(options.actor);
  return checkedTarget;
}

/** For a write that a worker makes under its claim. */
function workerTarget(
  scope: TenantScope,
  runId: string,
  options: WriteOptions & ClaimHolder,
  request: () => Buffer,
): Target {
  return { ...memberTarget(scope, runId, options, request), claimId: checkedClaimId(options) };
}

/**
 * Reads and writes runs. Every call names its tenant scope, and a run outside it is `RunNotFoundError`. Whether the
 * caller reaches a run inside that scope is for `RunOwnershipGuard`, or the application, to check first.
 */
@Injectable()
export class RunStore {
  constructor(
    private readonly runs: RunQueries,
    private readonly lists: RunLists,
    private readonly history: History,
    private readonly pauses: PauseQueries,
    private readonly creation: RunCreation,
    private readonly appends: Appends,
    private readonly writes: RunWrites,
    private readonly answers: Answers,
    private readonly claims: Claims,
    private readonly waiting: WaitingClaims,
    private readonly erasure: Erasure,
  ) {}

  async getRun(scope: TenantScope, runId: string): Promise<wire.Run> {
    return toRun(await this.runs.get(tenantFilter(scope), checkedRunId(runId)));
  }

  /** The fields that access is decided on, at most a second old. A run outside `reach` is `RunNotFoundError`. */
  async getRunAccess(scope: TenantScope, runId: string, options?: ListOptions): Promise<RunAccess> {
    return this.runs.getReached(tenantFilter(scope), checkedRunId(runId), options?.reach ?? {});
  }

  /** Newest first. */
  async listRuns(
    scope: TenantScope,
    query: wire.RunsQuery = {},
    options?: ListOptions,
  ): Promise<wire.Page<wire.Run>> {
    return this.lists.runs(tenantFilter(scope), options?.reach ?? {}, checked(RunsQuery, query));
  }

  /** The run's active pause, or null. */
  async getPending(
    scope: TenantScope,
    runId: string,
    options?: ViewOptions,
  ): Promise<wire.PendingPause | null> {
    const audience = checkedAudience(options);
    const { activePause } = await this.pauses.state(tenantFilter(scope), checkedRunId(runId));
    return activePause ? pendingPause(activePause, audience) : null;
  }

  /** The inbox: active pauses, oldest first, with whether the actor can answer each. */
  async listPending(
    scope: TenantScope,
    query: wire.InboxQuery,
    options: ListOptions & ViewOptions & { actor: Viewer },
  ): Promise<wire.Page<wire.InboxItem>> {
    const [tenant, filters, viewer, audience] = [
      tenantFilter(scope),
      checked(InboxQuery, query),
      checkedActor(options),
      checkedAudience(options),
    ];
    const reach = options.reach ?? {};
    return this.lists.inbox(tenant, reach, filters, async (run, pause) => {
      const { level, canAnswer } = await this.answers.rightsTo({ viewer, reach, audience }, run, pause);
      return canAnswer === (filters.can_answer ?? canAnswer)
        ? { run: toRun(run), pause: pendingPause(pause, level), can_answer: canAnswer }
        : undefined;
    });
  }

  /**
   * The audit trail, oldest first. `asApprover` also shows the arguments and decisions of past approvals: those that
   * named nobody, and those that named `actor`.
   */
  async listPauses(
    scope: TenantScope,
    runId: string,
    query: wire.PausesQuery = {},
    options: ViewOptions & { asApprover?: boolean; actor?: Actor } = {},
  ): Promise<wire.Page<wire.AuditedPause>> {
    const [tenant, page] = [tenantFilter(scope), checked(PausesQuery, query)];
    const audience = checkedAudience(options, page.include_payloads);
    const actor = options.actor && checkedActor({ actor: options.actor });
    const approver = options.asApprover === true ? { actor } : undefined;
    const { id } = await this.runs.get(tenant, checkedRunId(runId));
    return this.pauses.trail(id, page, (pause) => auditedPause(pause, audience, approver));
  }

  /** Events as stored, with nothing redacted. */
  async getEvents(
    scope: TenantScope,
    runId: string,
    query: Omit<wire.EventsQuery, 'include_payloads'> = {},
  ): Promise<wire.EventPage<StoredEvent>> {
    return this.history.stored(tenantFilter(scope), checkedRunId(runId), checked(EventsQuery, query));
  }

  /** One of the run's stored events, as a reader may see it now. */
  async getEventView(
    scope: TenantScope,
    runId: string,
    event: StoredEvent,
    options?: ViewOptions,
  ): Promise<wire.EventView> {
    return this.history.view(tenantFilter(scope), checkedRunId(runId), event, checkedAudience(options));
  }

  /** A page of views, in two queries. */
  async getEventViews(
    scope: TenantScope,
    runId: string,
    query: wire.EventsQuery = {},
    options?: ViewOptions,
  ): Promise<wire.EventPage> {
    const page = checked(EventsQuery, query);
    return this.history.views(
      tenantFilter(scope),
      checkedRunId(runId),
      page,
      checkedAudience(options, page.include_payloads),
    );
  }

  /** `reach` applies to `parent_run_id`. */
  async createRun(
    scope: TenantScope,
    request: wire.CreateRunRequest,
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
    request: wire.AppendRequest,
    options: WriteOptions & ClaimHolder,
  ): Promise<wire.Appended> {
    const { events } = checked(AppendRequest, request);
    return this.appends.append(
      workerTarget(scope, runId, options, () => hashText(events.map(encodeLine).join('\n'))),
      events,
    );
  }

  async pause(
    scope: TenantScope,
    runId: string,
    request: wire.PauseRequest,
    options: WriteOptions & ClaimHolder & ViewOptions,
  ): Promise<wire.PendingPause> {
    const [pause, audience] = [checked(PauseRequest, request), checkedAudience(options)];
    return pendingPause(
      await this.writes.pause(
        workerTarget(scope, runId, options, () => hashValue({ pause })),
        pause,
        options.actor,
      ),
      audience,
    );
  }

  /** Renews the run's lease. */
  async heartbeat(scope: TenantScope, runId: string, options?: ClaimHolder): Promise<wire.Heartbeat> {
    return this.writes.heartbeat({ ...target(scope, runId), claimId: checkedClaimId(options) });
  }

  async finish(
    scope: TenantScope,
    runId: string,
    request: wire.FinishRequest,
    options: WriteOptions & ClaimHolder,
  ): Promise<wire.Run> {
    const finish = checked(FinishRequest, request);
    return this.writes.finish(
      workerTarget(scope, runId, options, () => hashValue({ finish })),
      finish,
      options.actor,
    );
  }

  /** Takes an answered run. Null while it is still paused. */
  async claim(
    scope: TenantScope,
    runId: string,
    request: wire.ClaimRequest,
    options: ClaimOptions,
  ): Promise<wire.Claim | null> {
    const { wait_s = 0, lease_s } = checked(ClaimRequest, request);
    const run = memberTarget(scope, runId, options, () => hashValue({ claim: { lease_s } }));
    const wait = {
      tenant: run.tenant,
      lineKey: run.runId,
      awaited: run.runId,
      waitS: wait_s,
      signal: options.signal,
    };
    return this.waiting.claim(wait, () => this.claims.claimRun(run, lease_s));
  }

  /** Takes the agent's longest-queued run. Null if there is none. */
  async claimNext(
    scope: TenantScope,
    request: wire.ClaimNextRequest,
    options: ClaimOptions & ListOptions,
  ): Promise<wire.Claim | null> {
    const tenant = tenantFilter(scope);
    const { agent_name, wait_s = 0, lease_s } = checked(ClaimNextRequest, request);
    const receipt = receiptKey(options, () => hashValue({ agent_name, lease_s }), [tenant]);
    const queue = { tenant, agentName: agent_name, reach: options.reach ?? {} };
    // Two rules written as code cannot be compared, so such claims each wait in a line of their own.
    const lineKey = queue.reach.allows ? crypto.randomUUID() : JSON.stringify(queue);
    const wait = { tenant, lineKey, awaited: queue, waitS: wait_s, signal: options.signal };
    return this.waiting.claim(wait, () => this.claims.claimNext(queue, lease_s, receipt));
  }

  /** Approves or rejects the calls of an `approval` pause. */
  async submitApproval(
    scope: TenantScope,
    runId: string,
    request: wire.ApprovalRequest,
    options: WriteOptions,
  ): Promise<wire.Run> {
    return this.answer(
      scope,
      runId,
      { kind: 'approval', request: checked(ApprovalRequest, request) },
      options,
    );
  }

  async submitInput(
    scope: TenantScope,
    runId: string,
    request: wire.InputRequest,
    options: WriteOptions,
  ): Promise<wire.Run> {
    return this.answer(scope, runId, { kind: 'input', request: checked(InputRequest, request) }, options);
  }

  async submitToolResults(
    scope: TenantScope,
    runId: string,
    request: wire.ToolResultsRequest,
    options: WriteOptions,
  ): Promise<wire.Run> {
    return this.answer(
      scope,
      runId,
      { kind: 'client_tool', request: checked(ToolResultsRequest, request) },
      options,
    );
  }

  /** Answers a pause of the kind `paused`, and no other. */
  async resume(
    scope: TenantScope,
    runId: string,
    request: wire.ResumeRequest,
    options: WriteOptions,
  ): Promise<wire.Run> {
    return this.answer(scope, runId, { kind: 'paused', request: checked(ResumeRequest, request) }, options);
  }

  /** Reaches the run's unfinished descendants too. */
  async cancel(
    scope: TenantScope,
    runId: string,
    request: wire.CancelRequest,
    options: WriteOptions,
  ): Promise<wire.Run> {
    const { force = false } = checked(CancelRequest, request);
    return this.writes.cancel(
      memberTarget(scope, runId, options, () => hashValue({ cancel: { force } })),
      force,
      options.actor,
    );
  }

  /** With `onlyIfHeldBy`, that subject must be the run's owner or creator at the moment of the change. */
  async setAccess(
    scope: TenantScope,
    runId: string,
    request: wire.AccessRequest,
    options?: { onlyIfHeldBy?: string },
  ): Promise<wire.Run> {
    return this.writes.setAccess(
      target(scope, runId),
      checked(AccessRequest, request),
      options?.onlyIfHeldBy,
    );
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
    const ownerId = 'ownerId' in options ? checkedValue(name, options.ownerId, 'ownerId') : undefined;
    return this.erasure.eraseAll(tenantFilter(scope), ownerId, options.onProgress);
  }

  private answer(
    scope: TenantScope,
    runId: string,
    answer: Answer,
    options: WriteOptions,
  ): Promise<wire.Run> {
    return this.answers.answer(
      (answer.kind === 'approval' ? target : memberTarget)(scope, runId, options, () => hashValue(answer)),
      answer,
      options.actor,
    );
  }
}
