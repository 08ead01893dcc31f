import type { StoredRun } from '../../runs/run.entity.js';
import { surelyHolds, type Queue } from '../reads/claimable.js';

/** Each claim may pass over them all. */
const MAX_RUNS = 1_000;

/** Runs that were queued on this instance a moment ago and have not changed since, oldest first. */
export class RecentlyQueued {
  private readonly runs = new Map<string, StoredRun>();

  get ids(): string[] {
    return [...this.runs.keys()];
  }

  /** Says whether there was room. */
  add(run: StoredRun): boolean {
    if (this.runs.size >= MAX_RUNS) return false;
    this.runs.set(run.id, run);
    return true;
  }

  delete(runId: string): boolean {
    return this.runs.delete(runId);
  }

  oldestIn(queue: Queue | undefined): string | undefined {
    if (queue) for (const run of this.runs.values()) if (surelyHolds(queue, run)) return run.id;
    return undefined;
  }
}
