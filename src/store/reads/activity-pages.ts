import { Injectable } from '@nestjs/common';
import { FairLimiter } from '../../concurrency/fair-limiter.js';
import { Settings } from '../../config/settings.js';
import { tenantOrNull } from '../../database/tenant-sql.js';
import { CursorAheadError } from '../../domain/errors.js';
import { reaches } from '../../domain/reach.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import { Allowlist } from '../../events/rules/allowlist.js';
import { pendingPause } from '../../pauses/rules/pause-views.js';
import { USAGE_FIGURES } from '../../wire.js';
import type { ActivityRange } from '../call-options.js';
import type { ActivityPage } from '../results.js';
import { toRun, toRunAccess } from '../rows/run-row.js';
import { Answering, seesAllUsage, type PauseReader } from '../writes/answering.js';
import { ActivityLog, type ActivityEntry } from './activity-log.js';

const NO_PAUSE = { level: 'guest', canAnswer: false, standing: undefined } as const;

interface SharedPage {
  /** Each with the items made of it so far, by what their reader sees and can answer. */
  entries: (ActivityEntry & { items: Map<string, ActivityPage['items'][number]> })[];
  position: number;
}

/** Activity as one reader may see it. Runs and pauses must be as they stand now, so nothing is kept: readers at one place share a read. */
@Injectable()
export class ActivityPages {
  private readonly reading = new Map<string, Promise<SharedPage>>();
  private readonly reads: FairLimiter;

  constructor(
    private readonly log: ActivityLog,
    private readonly answering: Answering,
    private readonly allowlist: Allowlist,
    { poolSize }: Settings,
  ) {
    this.reads = new FairLimiter(Math.ceil(poolSize / 3));
  }

  async read(
    tenant: TenantFilter,
    { after, upTo }: ActivityRange,
    reader: PauseReader,
  ): Promise<ActivityPage> {
    const end = await this.log.atMost(Math.max(after, upTo ?? Infinity));
    if (after > end) throw new CursorAheadError();
    const page = await this.sharedPage(tenant, after, end);
    const items: ActivityPage['items'] = [];
    for (const { position, event_type, sequence_index, run, activePause, items: made } of page.entries) {
      if (!(await reaches(reader.reach, toRunAccess(run)))) continue;
      const { level, standing, canAnswer } = activePause
        ? await this.answering.rightsTo(reader, run, activePause)
        : NO_PAUSE;
      const figures = seesAllUsage(reader, run) ? USAGE_FIGURES : this.allowlist.usageFigures;
      const variant = `${level} ${canAnswer} ${figures.length} ${standing?.seesReasons} ${standing?.hasAnswered}`;
      let item = made.get(variant);
      if (!item) {
        const pause = activePause ? pendingPause(activePause, level, standing) : null;
        item = {
          position,
          activity: {
            event_type,
            sequence_index,
            run: toRun(run, figures),
            pause,
            can_answer: canAnswer,
          },
        };
        made.set(variant, item);
      }
      items.push(item);
    }
    return { items, position: page.position, passedOver: page.entries.length - items.length };
  }

  private sharedPage(tenant: TenantFilter, after: number, upTo: number): Promise<SharedPage> {
    const key = JSON.stringify([tenantOrNull(tenant), after, upTo]);
    const page =
      this.reading.get(key) ??
      this.reads
        .run(tenant, () => this.log.read(tenant, after, upTo))
        .then(({ entries, position }) => ({
          entries: entries.map((entry) => ({ ...entry, items: new Map() })),
          position,
        }))
        .finally(() => this.reading.delete(key));
    this.reading.set(key, page);
    return page;
  }
}
