import { Injectable } from '@nestjs/common';
import { FairLimiter } from '../../concurrency/fair-limiter.js';
import { Settings } from '../../config/settings.js';
import { tenantOrNull } from '../../database/tenant-sql.js';
import { CursorAheadError } from '../../domain/errors.js';
import { reaches } from '../../domain/reach.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import { Allowlist } from '../../events/rules/allowlist.js';
import { pendingPause } from '../../pauses/rules/pause-views.js';
import type { StoredRun } from '../../runs/run.entity.js';
import { USAGE_FIGURES } from '../../wire.js';
import type { ActivityRange } from '../call-options.js';
import type { ActivityItem, ActivityPage } from '../results.js';
import { toRun, toRunAccess } from '../rows/run-row.js';
import { Answering, seesAllUsage, type PauseReader } from '../writes/answering.js';
import { ActivityLog, type ActivityEntry } from './activity-log.js';

const NO_PAUSE = { level: 'guest', canAnswer: false, standing: undefined } as const;

interface SharedEntry extends ActivityEntry {
  /** Those made of it so far, by what their reader sees and can answer. */
  items: Map<string, ActivityItem>;
}

interface SharedPage {
  entries: SharedEntry[];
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
    const items: ActivityItem[] = [];
    for (const entry of page.entries) {
      const { position, run, former } = entry;
      if (run && (await reaches(reader.reach, toRunAccess(run))))
        items.push(await this.show(entry, run, reader));
      else if (former && (await reaches(reader.reach, toRunAccess(former)))) {
        const activity = { run: { run_id: former.id } };
        items.push(entry.items.getOrInsert('removed', { position, type: 'removed', activity }));
      }
    }
    return { items, position: page.position, passedOver: page.entries.length - items.length };
  }

  private async show(entry: SharedEntry, run: StoredRun, reader: PauseReader): Promise<ActivityItem> {
    const { position, activePause, former } = entry;
    const { level, standing, canAnswer } = activePause
      ? await this.answering.rightsTo(reader, run, activePause)
      : NO_PAUSE;
    const figures = seesAllUsage(reader, run) ? USAGE_FIGURES : this.allowlist.usageFigures;
    const variant = `${level} ${canAnswer} ${figures.length} ${standing?.seesReasons} ${standing?.hasAnswered}`;
    return entry.items.getOrInsertComputed(variant, () => {
      const shown = toRun(run, figures);
      return {
        position,
        type: former ? 'changed' : 'event',
        activity: {
          event_type: former ? 'run.changed' : entry.event_type,
          sequence_index: former ? shown.last_sequence_index : entry.sequence_index,
          run: shown,
          pause: activePause ? pendingPause(activePause, level, standing) : null,
          can_answer: canAnswer,
        },
      };
    });
  }

  private sharedPage(tenant: TenantFilter, after: number, upTo: number): Promise<SharedPage> {
    const key = JSON.stringify([tenantOrNull(tenant), after, upTo]);
    return this.reading.getOrInsertComputed(key, () =>
      this.reads
        .run(tenant, () => this.log.read(tenant, after, upTo))
        .then(({ entries, position }) => ({
          entries: entries.map((entry) => ({ ...entry, items: new Map() })),
          position,
        }))
        .finally(() => this.reading.delete(key)),
    );
  }
}
