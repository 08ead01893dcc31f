import { Inject } from '@nestjs/common';
import { InvalidArgumentError } from '../domain/errors.js';
import { stringifyJson } from '../domain/json.js';
import { isGuest, type RunAccess } from '../domain/reach.js';
import { tenantFilter, type TenantScope } from '../domain/tenant-scope.js';
import { EventsQuery, type EventPage, type EventView } from '../events/events.dto.js';
import { toView, withData } from '../events/rules/event-views.js';
import type { StoredEvent } from '../events/rules/stored-events.js';
import { AuditQuery, type AuditEntry, type ExportQuery } from '../pauses/audit.dto.js';
import {
  InboxQuery,
  PausesQuery,
  type AuditedPause,
  type InboxItem,
  type PendingPause,
} from '../pauses/pauses.dto.js';
import { levelFor } from '../pauses/rules/audience.js';
import { auditedPause, pendingPause } from '../pauses/rules/pause-views.js';
import { resultOf } from '../runs/rules/result.js';
import { ResultQuery, RunsQuery, type Run, type RunResult } from '../runs/runs.dto.js';
import { checked, refusal } from '../validation/check.js';
import { type Page } from '../wire.js';
import {
  checkedActor,
  checkedAudience,
  checkedRunId,
  checkedTrailReader,
  forCaller,
  type ExportOptions,
  type ListOptions,
  type TextOptions,
  type TrailOptions,
  type Viewer,
  type ViewOptions,
  type WaitOptions,
} from './call-options.js';
import { FeedReads } from './feed-reads.js';
import { AuditTrail } from './reads/audit-trail.js';
import { readHistory } from './reads/history.js';
import { RunLists } from './reads/run-lists.js';
import { RunResults } from './reads/run-results.js';
import { readViewState } from './reads/view-state.js';
import { Answering, seesAllUsage, viewersStanding } from './writes/answering.js';

/** The part of `RunStore` that reads runs, pauses and history. */
export abstract class RunReads extends FeedReads {
  @Inject(RunLists) private readonly lists!: RunLists;
  @Inject(AuditTrail) private readonly audit!: AuditTrail;
  @Inject(RunResults) private readonly results!: RunResults;
  @Inject(Answering) protected readonly answering!: Answering;

  /** The audience `payloads` gets all of its usage, whatever the view rules hide. */
  async getRun(scope: TenantScope, runId: string, options?: ViewOptions): Promise<Run> {
    const audience = checkedAudience(options);
    return this.show(await this.runs.get(tenantFilter(scope), checkedRunId(runId)), audience);
  }

  /** How the run ended, or null if it has not within `wait_s`. The output is not redacted. Only the audience `payloads` gets `error`. */
  async getResult(
    scope: TenantScope,
    runId: string,
    query: ResultQuery = {},
    options: ViewOptions & WaitOptions = {},
  ): Promise<RunResult | null> {
    const [{ wait_s = 0 }, audience] = [checked(ResultQuery, query), checkedAudience(options)];
    const last = await this.results.wait(tenantFilter(scope), checkedRunId(runId), wait_s, options.signal);
    if (!last) return null;
    const { output, error, ...ending } = resultOf(last);
    const shown = { ...ending, output: forCaller(output, options) };
    return audience === 'payloads' ? { ...shown, error: forCaller(error, options) } : shown;
  }

  /** The fields that access is decided on, at most a second old. A run outside `reach` is `RunNotFoundError`. */
  async getRunAccess(scope: TenantScope, runId: string, options?: ListOptions): Promise<RunAccess> {
    return this.runs.getReached(tenantFilter(scope), checkedRunId(runId), options?.reach ?? {});
  }

  /** Newest first. */
  async listRuns(
    scope: TenantScope,
    query: RunsQuery = {},
    options?: ListOptions & ViewOptions,
  ): Promise<Page<Run>> {
    const [reach, audience] = [options?.reach ?? {}, checkedAudience(options)];
    return this.lists.runs(tenantFilter(scope), reach, checked(RunsQuery, query), (run) =>
      this.show(run, audience === 'payloads' && isGuest(reach, run) ? 'guest' : audience),
    );
  }

  /** The run's active pause, or null. With `actor`, it says if they have answered, and has the reasons that their scopes show. */
  async getPending(
    scope: TenantScope,
    runId: string,
    options?: ViewOptions & { actor?: Viewer },
  ): Promise<PendingPause | null> {
    const [audience, actor] = [
      checkedAudience(options),
      options?.actor && checkedActor({ actor: options.actor }),
    ];
    const tenant = tenantFilter(scope);
    const { activePause } = await readViewState(this.database.reading(tenant), tenant, checkedRunId(runId));
    if (!activePause) return null;
    const level = levelFor(audience, activePause);
    return pendingPause(activePause, level, viewersStanding(activePause, level, actor));
  }

  /** The inbox: active pauses, oldest first, with whether the actor can answer each. */
  async listPending(
    scope: TenantScope,
    query: InboxQuery,
    options: ListOptions & ViewOptions & { actor: Viewer },
  ): Promise<Page<InboxItem>> {
    const [tenant, filters] = [tenantFilter(scope), checked(InboxQuery, query)];
    const reader = {
      viewer: checkedActor(options),
      audience: checkedAudience(options),
      reach: options.reach ?? {},
    };
    return this.lists.inbox(tenant, reader, filters, async (run, pause) => {
      const { level, standing, canAnswer } = await this.answering.rightsTo(reader, run, pause);
      if (canAnswer !== (filters.can_answer ?? canAnswer)) return undefined;
      return {
        run: this.show(run, seesAllUsage(reader, run) ? 'payloads' : level),
        pause: pendingPause(pause, level, standing),
        can_answer: canAnswer,
      };
    });
  }

  /**
   * The audit trail, oldest first. `asApprover` also shows the arguments and decisions of past approvals: those that
   * named nobody, and those that named `actor`. `asAuditor` shows those of every past approval.
   */
  async listPauses(
    scope: TenantScope,
    runId: string,
    query: PausesQuery = {},
    options: TrailOptions = {},
  ): Promise<Page<AuditedPause>> {
    const [tenant, page] = [tenantFilter(scope), checked(PausesQuery, query)];
    const reader = checkedTrailReader(options, page.include_payloads);
    const { id } = await this.runs.get(tenant, checkedRunId(runId));
    return this.pauses.trail(tenant, id, page, (pause) => auditedPause(pause, reader.audience, reader));
  }

  /** The audit trail across runs, newest first. Each pause is as `listPauses` shows it, or as a guest sees it where `reach` makes the reader one. */
  async searchPauses(
    scope: TenantScope,
    query: AuditQuery = {},
    options: TrailOptions & ListOptions = {},
  ): Promise<Page<AuditEntry>> {
    const [tenant, filters] = [tenantFilter(scope), checked(AuditQuery, query)];
    return this.audit.page(tenant, checkedTrailReader(options, filters.include_payloads), filters);
  }

  /** All that `searchPauses` finds, as the text of a CSV file. It reads only as fast as it is consumed, and throws if it cannot finish. */
  async exportPauses(
    scope: TenantScope,
    query: ExportQuery = {},
    options: ExportOptions = {},
  ): Promise<AsyncGenerator<string, void>> {
    const [tenant, filters] = [tenantFilter(scope), checked(AuditQuery, query)];
    if (filters.cursor !== undefined || filters.limit !== undefined)
      throw new InvalidArgumentError('cursor and limit do not apply to CSV, which holds every match.');
    return this.audit.csv(
      tenant,
      checkedTrailReader(options, filters.include_payloads),
      filters,
      options.signal,
    );
  }

  /** Events as stored, with nothing redacted. */
  async getEvents(
    scope: TenantScope,
    runId: string,
    query: Omit<EventsQuery, 'include_payloads'> = {},
  ): Promise<EventPage<StoredEvent>> {
    const [tenant, run_id] = [tenantFilter(scope), checkedRunId(runId)];
    const page = await readHistory(
      this.database.reading(tenant),
      tenant,
      run_id,
      checked(EventsQuery, query),
    );
    return { ...page, items: page.items.map((event) => ({ run_id, ...withData(event, event.json) })) };
  }

  /** One of the run's stored events, as a reader may see it now. */
  async getEventView(
    scope: TenantScope,
    runId: string,
    event: StoredEvent,
    options?: ViewOptions,
  ): Promise<EventView> {
    const [state, audience] = [await this.getRunState(scope, runId), checkedAudience(options)];
    if ((event as StoredEvent | undefined)?.run_id !== state.run.run_id)
      throw refusal('event', 'a stored event of this run');
    const logged = { ...event, json: stringifyJson(event.data) };
    return toView(logged, audience, { ...state, allowlist: this.allowlist });
  }

  /** A page of views, in two queries. */
  async getEventViews(
    scope: TenantScope,
    runId: string,
    query: EventsQuery = {},
    options?: ViewOptions & TextOptions,
  ): Promise<EventPage> {
    const filters = checked(EventsQuery, query);
    const audience = checkedAudience(options, filters.include_payloads);
    const [tenant, id] = [tenantFilter(scope), checkedRunId(runId)];
    const { page, state } = await this.database.reading(tenant).together(async (queries) => ({
      page: await readHistory(queries, tenant, id, filters),
      // Read second, so that a pause which ended meanwhile is shown as past.
      state: await readViewState(queries, tenant, id),
    }));
    const context = { ...state, allowlist: this.allowlist };
    return { ...page, items: page.items.map((event) => toView(event, audience, context, options?.asText)) };
  }
}
