import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { DatabaseClock } from '../../database/clock.js';
import { Database } from '../../database/database.js';
import { LIMITS } from '../../domain/limits.js';
import type { Reach, RunAccess } from '../../domain/reach.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import { Allowlist } from '../../events/rules/allowlist.js';
import type { Audience } from '../../pauses/rules/audience.js';
import { periodsOf, rangeOf, type Period, type Range } from '../../stats/rules/calendar.js';
import { STATS_LIMITS } from '../../stats/rules/limits.js';
import { USAGE_FIGURES, type Stats, type StatsQuery } from '../../wire.js';
import type { Selection } from '../reads/list-selection.js';
import { RunLists, runSelection } from '../reads/run-lists.js';
import { fromRollups, fromRuns, suitsRollups } from './sources.js';
import { sumGroups, toGroups, tooMany, type Grouping, type Groups } from './sum-groups.js';

/** A page can be short or empty, where filters pass over many runs. */
const MAX_JUDGED_PAGES = 200;

/**
 * Compiling takes longer than the statement, and parallel workers would be more than the tenant's share. Groups are found
 * by hashing, in memory: a sort would copy every answer's time.
 */
const PLANNING = sql`
  SELECT set_config('jit', 'off', true), set_config('max_parallel_workers_per_gather', '0', true),
    set_config('enable_sort', 'off', true), set_config('work_mem', '32MB', true)`;

const iso = (ms: number) => new Date(ms).toISOString();

/** Answers a request for statistics. */
@Injectable()
export class Statistics {
  constructor(
    private readonly database: Database,
    private readonly clock: DatabaseClock,
    private readonly lists: RunLists,
    private readonly allowlist: Allowlist,
  ) {}

  async get(scope: TenantFilter, reach: Reach, query: StatsQuery, audience: Audience): Promise<Stats> {
    const { group_by = [], time_zone = 'UTC' } = query;
    const range = rangeOf(query, time_zone, await this.clock.now());
    const periods = periodsOf(range, time_zone, group_by);
    const usage = audience === 'payloads' ? USAGE_FIGURES : this.allowlist.usageFigures;
    const grouping = { periods, byAgent: group_by.includes('agent_name'), usage };

    const selection = runSelection(scope, reach, query);
    const { groups, total } = selection
      ? await this.sum(selection, range, grouping, await this.reachedIds(scope, reach, query, range))
      : toGroups([], usage);

    const [byDay, byHour] = [group_by.includes('day'), group_by.includes('hour')];
    const nameOf = ({ day, hour }: Period) => ({ ...(byDay && { day }), ...(byHour && { hour }) });
    const items = groups.map(({ period, agent, figures }) =>
      Object.assign(agent === null ? {} : { agent_name: agent }, nameOf(periods[period] as Period), figures),
    );
    return {
      from: iso(range.from),
      to: iso(range.to),
      time_zone,
      items: group_by.length > 0 ? items : [total],
      total,
      periods:
        byDay || byHour
          ? periods.map((each) => ({ ...nameOf(each), from: iso(each.from), to: iso(each.to) }))
          : [],
    };
  }

  private sum(
    selection: Selection,
    range: Range,
    grouping: Grouping,
    ids: string[] | undefined,
  ): Promise<Groups> {
    const membersOnly = grouping.usage.filter((figure) => !this.allowlist.usageFigures.includes(figure));
    return this.database.reading(selection.tenant).transaction(async (snapshot) => {
      await snapshot.rows(sql`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY`);
      await snapshot.rows(PLANNING);
      const sources =
        !ids && suitsRollups(selection)
          ? await fromRollups(snapshot, selection, range, grouping.periods)
          : fromRuns(selection, range, membersOnly, ids);
      return sumGroups(snapshot, sources, grouping);
    });
  }

  /** The runs of a reach that SQL cannot express. They are listed first, because the application's policy may itself use the store. */
  private async reachedIds(
    scope: TenantFilter,
    reach: Reach,
    query: StatsQuery,
    range: Range,
  ): Promise<string[] | undefined> {
    const { allows, runId } = reach;
    if (!allows) return runId === undefined ? undefined : [runId];
    let judged = 0;
    const judge = (run: RunAccess) => {
      if (++judged > STATS_LIMITS.judgedRuns) throw tooMany('judgedRuns');
      return allows(run);
    };
    const listed = {
      ...query,
      created_after: iso(range.from - 1),
      created_before: iso(range.to),
      limit: LIMITS.pageItems,
    };
    const ids: string[] = [];
    for (let pages = 0, cursor: string | undefined; pages < MAX_JUDGED_PAGES; pages++) {
      const page = await this.lists.runs(
        scope,
        { ...reach, allows: judge },
        { ...listed, cursor },
        (run) => run.id,
      );
      ids.push(...page.items);
      if (page.next_cursor === null) return ids;
      cursor = page.next_cursor;
    }
    throw tooMany('judgedRuns');
  }
}
