import { Inject } from '@nestjs/common';
import { Database } from '../database/database.js';
import { assertUnscoped, tenantFilter, type TenantScope, type UNSCOPED } from '../domain/tenant-scope.js';
import { Allowlist } from '../events/rules/allowlist.js';
import type { LoggedEvent } from '../events/rules/stored-events.js';
import { type Audience } from '../pauses/rules/audience.js';
import { type Run } from '../runs/runs.dto.js';
import { USAGE_FIGURES } from '../wire.js';
import {
  checkedPositions,
  checkedReader,
  checkedRunId,
  type ActivityOptions,
  type ActivityRange,
  type ListOptions,
} from './call-options.js';
import { ChangeBus } from './change-bus.js';
import { ActivityLog } from './reads/activity-log.js';
import { ActivityPages } from './reads/activity-pages.js';
import { readLog, readNews } from './reads/history.js';
import { readNotices, scanActivity } from './reads/notices.js';
import { PauseQueries } from './reads/pause-queries.js';
import { RunQueries } from './reads/run-queries.js';
import type {
  ActivityHead,
  ActivityPage,
  ActivityScan,
  Changes,
  EventRange,
  LogPage,
  NoticePage,
  RunHead,
  RunState,
  TenantActivity,
} from './results.js';
import type { ListedRun } from './rows/listed-run.js';
import { toRun } from './rows/run-row.js';

/** The part of `RunStore` that feeds and webhooks read through. */
export abstract class FeedReads {
  @Inject(RunQueries) protected readonly runs!: RunQueries;
  @Inject(Database) protected readonly database!: Database;
  @Inject(Allowlist) protected readonly allowlist!: Allowlist;
  @Inject(PauseQueries) protected readonly pauses!: PauseQueries;
  @Inject(ActivityPages) private readonly activityPages!: ActivityPages;
  @Inject(ChangeBus) private readonly bus!: ChangeBus;
  @Inject(ActivityLog) private readonly activity!: ActivityLog;

  /** The next items of `GET /live` for the caller, as a page for a consumer that keeps its own place. */
  async readActivity(
    scope: TenantScope,
    range: ActivityRange,
    options: ActivityOptions,
  ): Promise<ActivityPage> {
    const tenant = tenantFilter(scope);
    checkedPositions([range.after, range.upTo ?? 0], 'after and upTo');
    return this.activityPages.read(tenant, range, checkedReader(options));
  }

  /** Which of the next entries of the activity log are events of these types, or of any with null. `upTo` must not be past the head. */
  async scanActivity(
    scope: TenantScope,
    range: Required<ActivityRange>,
    eventTypes: readonly string[] | null,
  ): Promise<ActivityScan> {
    const tenant = tenantFilter(scope);
    checkedPositions([range.after, range.upTo], 'after and upTo');
    return scanActivity(this.database.reading(tenant), tenant, range, eventTypes);
  }

  /** Those entries, with their runs as they stand now. One whose run is erased, out of reach or another agent's is left out. */
  async readNotices(
    scope: TenantScope,
    positions: readonly number[],
    { reach = {}, agentName }: ListOptions & { agentName?: string } = {},
  ): Promise<NoticePage> {
    const [tenant, options] = [
      tenantFilter(scope),
      { reach, agentName, figures: this.allowlist.usageFigures },
    ];
    return readNotices(
      this.database.reading(tenant),
      tenant,
      checkedPositions(positions, 'positions'),
      options,
    );
  }

  // What `EventFeed` is built on. None of it is redacted.

  async getRunState(scope: TenantScope, runId: string): Promise<RunState> {
    const { run, tools, activePause } = await this.pauses.state(tenantFilter(scope), checkedRunId(runId));
    return { run: this.show(run), tools, activePause };
  }

  /** Events with their data still as text. */
  async readLog(scope: TenantScope, runId: string, range: EventRange): Promise<LogPage> {
    const tenant = tenantFilter(scope);
    return readLog(this.database.reading(tenant), tenant, checkedRunId(runId), range);
  }

  /** For many runs in one query: the events after an index, unless they are many. Then it is undefined, and `readLog` has them. */
  async readNews(
    scope: typeof UNSCOPED,
    cursors: { runId: string; after: number }[],
  ): Promise<(LoggedEvent[] | undefined)[]> {
    assertUnscoped(scope);
    return readNews(this.database, cursors);
  }

  /** Where each of these runs stands, in one query. Erased runs are left out. */
  async getHeads(scope: typeof UNSCOPED, runIds: string[]): Promise<Map<string, RunHead>> {
    assertUnscoped(scope);
    return this.runs.heads(runIds);
  }

  /** Every lifecycle event that committed before the call has a position up to this one. */
  async getActivityHead(scope: typeof UNSCOPED): Promise<ActivityHead> {
    assertUnscoped(scope);
    return this.activity.head();
  }

  async countActivity(
    scope: typeof UNSCOPED,
    { after, upTo }: Required<ActivityRange>,
  ): Promise<TenantActivity[]> {
    assertUnscoped(scope);
    return this.activity.tenantsBetween(after, upTo);
  }

  changes(scope: typeof UNSCOPED): Changes {
    assertUnscoped(scope);
    return this.bus;
  }

  protected show(run: ListedRun, audience?: Audience): Run {
    return toRun(run, audience === 'payloads' ? USAGE_FIGURES : this.allowlist.usageFigures);
  }
}
