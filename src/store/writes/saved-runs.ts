import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { parseOwnJson, stringifyJson } from '../../domain/json.js';
import { MIB } from '../../domain/limits.js';
import { isInTenant, type TenantFilter } from '../../domain/tenant-scope.js';
import type { LoggedEvent } from '../../events/rules/stored-events.js';
import type { StoredPause } from '../../pauses/rules/stored-pause.js';
import { activePause, type Snapshot } from '../../runs/rules/snapshot.js';
import { isTerminal } from '../../runs/rules/status.js';
import type { StoredRun } from '../../runs/run.entity.js';
import { ChangeBus } from '../change-bus.js';
import { copyOf, sizeOf } from '../rows/run-row.js';
import { SMALL_RUN_BYTES, type Versioned } from './read-snapshots.js';

/** Long enough for an answer that a program gives, and for the claim that follows any answer. */
const KEPT = { ms: 10_000, bytes: 16 * MIB };

const ifSmall = (text: string | undefined) => (text && text.length <= SMALL_RUN_BYTES / 2 ? text : undefined);

interface Saved {
  run: StoredRun;
  /** As text, because the library's callers go on to own the objects. */
  pause: string | undefined;
  checkpoint: string | undefined;
  input: string | undefined;
  version: string;
}

/**
 * Runs as this instance last saved them, so that their next change needs no read. Each is only a guess, and `save_runs`
 * refuses a change that was made from a wrong one.
 */
@Injectable()
export class SavedRuns {
  private readonly runs = new LRUCache<string, Saved>({
    maxSize: KEPT.bytes,
    maxEntrySize: 2 * SMALL_RUN_BYTES,
    ttl: KEPT.ms,
    ttlResolution: 100,
  });

  constructor(bus: ChangeBus) {
    bus.accessChanges$.subscribe((runId) => this.forget(runId));
    bus.hints$.subscribe(({ runIds }) => runIds.forEach((runId) => this.forget(runId)));
  }

  keep(snapshot: Snapshot, version: string): void {
    const { run } = snapshot;
    // Whether a deadline has passed is for the database's clock to say.
    const active = activePause(snapshot);
    if (isTerminal(run.status) || active?.expires_at || active?.escalates_at || run.start_by) return;
    const pause = run.status === 'running' ? undefined : stringifyJson(snapshot.pause);
    const [checkpoint, input] = [ifSmall(snapshot.checkpoint), ifSmall(snapshot.input)];
    const size = [pause, checkpoint, input].reduce((sum, text) => sum + (text?.length ?? 0), sizeOf(run));
    this.runs.set(run.id, { run: copyOf(run), pause, checkpoint, input, version }, { size });
  }

  forget(runId: string): void {
    this.runs.delete(runId);
  }

  /** Whether this instance saved the run unfinished, and has heard nothing of it since. */
  holds(tenant: TenantFilter, runId: string): boolean {
    const saved = this.runs.peek(runId);
    return saved !== undefined && isInTenant(tenant, saved.run.tenant);
  }

  take(runId: string, now: Date): Versioned | undefined {
    const saved = this.runs.get(runId);
    if (!saved) return undefined;
    this.runs.delete(runId);
    const { run, pause, checkpoint, input, version } = saved;
    return {
      run,
      pause: pause === undefined ? undefined : (parseOwnJson(pause) as unknown as StoredPause),
      checkpoint,
      input,
      events: [],
      now: now > run.updated_at ? now : run.updated_at,
      version,
    };
  }

  /** @param last of an append that left the run's version as it is. A heartbeat does not, and neither does usage. */
  noteAppend(runId: string, last: LoggedEvent | undefined): void {
    const run = this.runs.peek(runId)?.run;
    if (run && last)
      Object.assign(run, { last_sequence_index: last.sequence_index, updated_at: new Date(last.created_at) });
    else if (run) this.runs.delete(runId);
  }
}
