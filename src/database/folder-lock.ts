import { randomUUID } from 'node:crypto';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { lock } from 'proper-lockfile';
import { StartError } from './start-error.js';

const REFRESH_MS = 1_000;
/** A lock that has not been refreshed for this long belongs to a dead process. */
const STALE_MS = 10_000;
/** A holder that is seen to refresh its lock twice is alive, and is not just shutting down. */
const SIGHTINGS_OF_LIVE_HOLDER = 3;

export interface FolderLock {
  /** Throws if the folder was taken over while this process was suspended. Call it before each use. */
  assertHeld(): void;
  release(): Promise<void>;
}

/** Two processes on one folder would silently lose rows. Waits for a killed one's lock to go stale. */
export async function lockFolder(dataDir: string): Promise<FolderLock> {
  const release = await acquire(dataDir);
  const [holderPath, holder] = [join(dataDir, 'lock-holder'), randomUUID()];
  writeFileSync(holderPath, holder);
  let confirmedAt = Date.now();
  return {
    release,
    // The library notices a takeover too, and ends the process, but only after waiting statements have run.
    assertHeld() {
      if (Date.now() - confirmedAt < REFRESH_MS) return;
      if (readFileSync(holderPath, 'utf8') !== holder) throw new Error(`Another process took ${dataDir}`);
      confirmedAt = Date.now();
    },
  };
}

async function acquire(dataDir: string): Promise<() => Promise<void>> {
  const lockfilePath = join(dataDir, 'lock');
  const giveUpAt = performance.now() + STALE_MS + 2 * REFRESH_MS;
  const refreshes = new Set<number | undefined>();
  while (refreshes.size < SIGHTINGS_OF_LIVE_HOLDER && performance.now() < giveUpAt) {
    try {
      return await lock(dataDir, { lockfilePath, stale: STALE_MS, update: REFRESH_MS });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ELOCKED') throw error;
    }
    const held = statSync(lockfilePath, { throwIfNoEntry: false });
    if (held) refreshes.add(held.mtimeMs);
    await sleep(100);
  }
  throw new StartError(
    `Another process is using ${dataDir}. Stop it or use its HTTP API, set another RUNFEED_DATA_DIR, or share a PostgreSQL with DATABASE_URL.`,
  );
}
