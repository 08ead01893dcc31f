import { Injectable } from '@nestjs/common';
import { CursorAheadError, ForbiddenError } from '../domain/errors.js';
import { tenantFilter, UNSCOPED, type TenantScope } from '../domain/tenant-scope.js';
import { assertCursorReached, isTerminal } from '../runs/rules/status.js';
import {
  checkedAudience,
  checkedReader,
  type ActivityOptions,
  type ViewOptions,
} from '../store/call-options.js';
import { RunStore } from '../store/run-store.js';
import { checked } from '../validation/check.js';
import type { EventView } from '../wire.js';
import { checkedCursor, decodeCursor } from './activity-cursor.js';
import { ActivityWatches } from './activity-watches.js';
import { Admission } from './admission.js';
import { ActivityQuery, LiveQuery, type Activity } from './feed.dto.js';
import type { Follower } from './follower.js';
import { Drained, type Following } from './following.js';
import { RunWatches } from './run-watches.js';

export interface FollowOptions extends ViewOptions {
  /** Asked each second. False ends the feed with `access_ended`; no answer for a few seconds ends it with `error`. */
  stillAllowed?: () => boolean | Promise<boolean>;
}

export interface FollowAllOptions extends FollowOptions, ActivityOptions {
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
    private readonly store: RunStore,
    private readonly runWatches: RunWatches,
    private readonly activityWatches: ActivityWatches,
    private readonly admission: Admission,
  ) {}

  /** One run's views: its history after the cursor, then whatever happens, each once and in order. */
  async follow(
    scope: TenantScope,
    runId: string,
    query: LiveQuery = {},
    options: FollowOptions = {},
  ): Promise<Following<EventView>> {
    tenantFilter(scope);
    const { after_sequence_index: cursor = null, ...others } = checked(LiveQuery, query);
    const audience = checkedAudience(options, others.include_payloads);
    const durationMs = this.admission.durationMs(others.max_duration_s);
    const position = cursor ?? -1;

    const run = await this.store.getRun(scope, runId);
    assertCursorReached(position, run.status, run.last_sequence_index);
    if (isTerminal(run.status) && position >= run.last_sequence_index) return new Drained(cursor);

    const follower = this.admission.admit<EventView, number>(scope, durationMs, () => {
      const watch = this.runWatches.watch(run);
      return { watch, read: watch.read, audience, position, cursor, announces: false };
    });
    await follower.source.watch.opened.catch((error: unknown) => {
      follower.close();
      throw error;
    });
    return keepChecking(follower, options);
  }

  /** Every lifecycle event of every run that the caller reaches, and word of each that is `changed`, or `removed` from them. */
  async followAll(
    scope: TenantScope,
    query: ActivityQuery,
    options: FollowAllOptions,
  ): Promise<Following<Activity, string>> {
    tenantFilter(scope);
    const durationMs = this.admission.durationMs(checked(ActivityQuery, query).max_duration_s);
    const after = options.after === undefined ? undefined : checkedCursor(options.after, 'after');
    const { audience } = checkedReader(options);

    const head = await this.store.getActivityHead(UNSCOPED);
    const start = after === undefined ? head.position : decodeCursor(head.cursorKey, after);
    if (start > head.position) throw new CursorAheadError();
    const source = () =>
      this.activityWatches.sourceFor(scope, head, start, { caller: options.caller, audience });
    return keepChecking(this.admission.admit<Activity, string>(scope, durationMs, source), options);
  }
}
