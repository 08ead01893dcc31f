import { Injectable } from '@nestjs/common';
import { of } from 'rxjs';
import { ActivityQuery, LiveQuery } from '../domain/arguments/events.js';
import { checked, checkedValue } from '../domain/arguments/shape.js';
import { CursorAheadError, ForbiddenError } from '../domain/errors.js';
import { isTerminal } from '../domain/status.js';
import { tenantFilter, type TenantScope } from '../domain/tenant-scope.js';
import type * as wire from '../domain/wire.js';
import { checkedActor, checkedAudience, checkedRunId, type ViewOptions } from '../store/call-options.js';
import { ActivityLog } from '../store/reads/activity-log.js';
import { assertCursorReached } from '../store/reads/history.js';
import { RunQueries } from '../store/reads/run-queries.js';
import type { Viewer } from '../store/writes/answers.js';
import { activityCursor, decodeCursor } from './activity-cursor.js';
import { ActivityWatches, type ActivityReader } from './activity-watches.js';
import { Admission } from './admission.js';
import type { Follower, Following } from './follower.js';
import { RunWatches } from './run-watches.js';

export interface FollowOptions extends ViewOptions {
  /** Asked each second. False ends the feed with `access_ended`; no answer for a few seconds ends it with `error`. */
  stillAllowed?: () => boolean | Promise<boolean>;
}

export interface FollowAllOptions extends FollowOptions {
  /** Who is following, and which runs they reach. It is read at each delivery, so a guard's `Caller` stays current. */
  caller: ActivityReader;
  /** Resume after this cursor. Without it, the feed starts from now. */
  after?: string;
}

function keepChecking<Data, Id>(
  follower: Follower<Data, Id>,
  { stillAllowed }: FollowOptions,
): Following<Data, Id> {
  if (stillAllowed) {
    follower.requireAccess(async () => {
      if (!(await stillAllowed())) throw new ForbiddenError();
    });
  }
  return follower;
}

/** Live feeds. Each call admits a follower or throws, and the follower's deadline runs from then. */
@Injectable()
export class EventFeed {
  constructor(
    private readonly runs: RunQueries,
    private readonly runWatches: RunWatches,
    private readonly activity: ActivityLog,
    private readonly activityWatches: ActivityWatches,
    private readonly admission: Admission,
  ) {}

  /** One run's views: its history after the cursor, then whatever happens, each once and in order. */
  async follow(
    scope: TenantScope,
    runId: string,
    query: wire.LiveQuery = {},
    options: FollowOptions = {},
  ): Promise<Following<wire.EventView>> {
    const tenant = tenantFilter(scope);
    const {
      after_sequence_index: cursor = null,
      include_payloads,
      max_duration_s,
    } = checked(LiveQuery, query);
    const audience = checkedAudience(options, include_payloads);
    const durationMs = this.admission.durationMs(max_duration_s);
    const position = cursor ?? -1;

    const run = await this.runs.get(tenant, checkedRunId(runId));
    assertCursorReached(position, run.status, run.last_sequence_index);
    if (isTerminal(run.status) && position >= run.last_sequence_index) {
      return {
        drainedTerminal: true,
        items$: of({ type: 'end', reason: 'terminal', cursor }),
        close: () => undefined,
      };
    }

    let opened: Promise<void> | undefined;
    const follower = this.admission.admit<wire.EventView, number>(tenant, durationMs, () => {
      const watch = this.runWatches.watch(run);
      opened = watch.opened;
      return { watch, read: watch.read.bind(watch), audience, position, cursor, announces: false };
    });
    await opened?.catch((error: unknown) => {
      follower.close();
      throw error;
    });
    return keepChecking(follower, options);
  }

  /** Every lifecycle event of every run that the caller reaches. */
  async followAll(
    scope: TenantScope,
    query: wire.ActivityQuery,
    options: FollowAllOptions,
  ): Promise<Following<wire.Activity, string>> {
    const tenant = tenantFilter(scope);
    const durationMs = this.admission.durationMs(checked(ActivityQuery, query).max_duration_s);
    const after =
      options.after === undefined ? undefined : checkedValue(activityCursor, options.after, 'after');
    const audience = checkedAudience(options);
    checkedActor({ actor: (options.caller as ActivityReader | undefined)?.principal as Viewer });

    const head = await this.activity.head();
    const start = after === undefined ? head.position : decodeCursor(head.cursor_key, after);
    if (start > head.position) throw new CursorAheadError();
    const follower = this.admission.admit<wire.Activity, string>(tenant, durationMs, () =>
      this.activityWatches.course(tenant, head, start, options.caller, audience),
    );
    return keepChecking(follower, options);
  }
}
