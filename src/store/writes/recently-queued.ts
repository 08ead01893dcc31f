import { setImmediate as nextTick } from 'node:timers/promises';
import type { StoredRun } from '../../runs/run.entity.js';
import { surelyHolds, type Queue } from '../reads/claimable.js';

/** Each claim may pass over them all. */
const MAX_RUNS = 1_000;

/** Runs that were queued on this instance a moment ago and have not changed since, oldest first. */
export class RecentlyQueued {
  private readonly runs = new Map<string, StoredRun>();
  /** For those that are not saved yet, what ends their wait for a claim. */
  private readonly unsaved = new Map<string, () => void>();

  get ids(): string[] {
    return [...this.runs.keys()];
  }

  /** Says whether there was room. */
  add(run: StoredRun): boolean {
    if (this.runs.size >= MAX_RUNS) return false;
    this.runs.set(run.id, run);
    return true;
  }

  /** Keeps the run until it is taken or the time is up, and then to the end of that tick, in which its claim is made. */
  async addUnsaved(run: StoredRun, forMs: number): Promise<void> {
    if (!this.add(run)) return;
    const { promise: taken, resolve } = Promise.withResolvers<undefined>();
    const end = () => resolve(undefined);
    this.unsaved.set(run.id, end);
    if (forMs > 0) {
      const timer = setTimeout(end, forMs);
      await taken;
      clearTimeout(timer);
    }
    await nextTick();
    this.delete(run.id);
  }

  delete(runId: string): boolean {
    this.unsaved.get(runId)?.();
    this.unsaved.delete(runId);
    return this.runs.delete(runId);
  }

  oldestIn(queue: Queue | undefined): string | undefined {
    if (queue) for (const run of this.runs.values()) if (surelyHolds(queue, run)) return run.id;
    return undefined;
  }

  isOldestSaved(queue: Queue | undefined): boolean {
    const oldest = this.oldestIn(queue);
    return oldest !== undefined && !this.unsaved.has(oldest);
  }
}
