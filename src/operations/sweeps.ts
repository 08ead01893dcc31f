import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, type BeforeApplicationShutdown, type OnApplicationBootstrap } from '@nestjs/common';
import sql from 'sql-template-tag';
import { KeyPurge } from '../access/key-purge.js';
import { Database } from '../database/database.js';
import { UNSCOPED } from '../domain/tenant-scope.js';
import { RunStore } from '../store/run-store.js';
import { FailureLog } from '../telemetry/failure-log.js';

/** Does one bounded piece of work, and says whether there may be more. */
type Sweep = () => Promise<boolean> | boolean;

/** Rolling up can always wait, so it rests this many times as long as it worked, and leaves the database to writes. */
const ROLLUP_REST = 20;
/** Time that was spent waiting out an outage is no reason for a long rest. */
const MAX_REST_MS = 60_000;

/** The work that time, not a request, calls for. Every instance does it, and each piece is safe to race. */
@Injectable()
export class Sweeps implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly failures = new FailureLog('A sweep');
  private readonly stopping = new AbortController();
  private readonly loops: Promise<void>[] = [];

  constructor(
    private readonly database: Database,
    private readonly store: RunStore,
    private readonly keys: KeyPurge,
  ) {}

  onApplicationBootstrap(): void {
    // Each loop listens while it sleeps.
    setMaxListeners(0, this.stopping.signal);
    this.every(1, () => this.store.sweep(UNSCOPED, 'expire pauses'));
    this.every(1, () => this.store.sweep(UNSCOPED, 'escalate pauses'));
    this.every(1, () => this.store.sweep(UNSCOPED, 'end unstarted runs'));
    this.every(1, () => this.store.sweep(UNSCOPED, 'end lost runs'));
    this.every(5, () => this.store.sweep(UNSCOPED, 'roll up runs'), ROLLUP_REST);
    // Reading the head numbers new entries, so that no backlog awaits the first follower.
    this.every(5, () => this.store.getActivityHead(UNSCOPED).then(() => false));
    this.every(60, () => this.store.sweep(UNSCOPED, 'finish erasures'));
    this.every(60, () => this.store.sweep(UNSCOPED, 'forget former access'));
    this.every(5, () => this.keys.search('revoked'));
    this.every(60, () => this.keys.search('expired', 'confined'));
    this.every(1, () => this.keys.step());
    this.every(60, () => this.store.sweep(UNSCOPED, 'apply retention'));
    if (this.database.isEmbedded) this.every(15, () => this.tidyEmbedded());
  }

  async beforeApplicationShutdown(): Promise<void> {
    this.stopping.abort();
    await Promise.all(this.loops);
  }

  private every(intervalS: number, sweep: Sweep, rest = 0): void {
    this.loops.push(this.repeat(intervalS, sweep, rest));
  }

  private async repeat(intervalS: number, sweep: Sweep, rest: number): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      const began = performance.now();
      const more = await Promise.try(sweep).catch((error: unknown) => {
        this.failures.report(error);
        return false;
      });
      const restMs = Math.min(rest * (performance.now() - began), MAX_REST_MS);
      const waitMs = Math.max(more ? 0 : intervalS * 1000, restMs);
      if (waitMs > 0) await sleep(waitMs, undefined, { signal }).catch(() => undefined);
    }
  }

  /** The embedded database has no background processes, so its statistics and its write-ahead log are seen to here. */
  private async tidyEmbedded(): Promise<boolean> {
    const written = await this.database.rows(
      sql`SELECT FROM pg_control_checkpoint() WHERE pg_current_wal_lsn() - redo_lsn > 8 * 1024 * 1024`,
    );
    if (written.length === 0) return false;
    const tables = this.database.dataSource.entityMetadatas.map((table) => table.tablePath);
    for (const table of tables)
      await this.database.orm((manager) => manager.query(`VACUUM (ANALYZE) ${table}`));
    await this.database.rows(sql`CHECKPOINT`);
    return false;
  }
}
