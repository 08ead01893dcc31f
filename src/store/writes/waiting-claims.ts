import { Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import type { Subscription } from 'rxjs';
import { coalesce } from '../../concurrency/coalesce.js';
import { FailureStreak } from '../../concurrency/failure-streak.js';
import { Quota } from '../../concurrency/quota.js';
import { Database } from '../../database/database.js';
import { UnavailableError } from '../../domain/errors.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import { isPaused } from '../../runs/rules/status.js';
import type { StoredRun } from '../../runs/run.entity.js';
import { FailureLog } from '../../telemetry/failure-log.js';
import { Metrics } from '../../telemetry/metrics.js';
import type { Claim } from '../../wire.js';
import { ChangeBus } from '../change-bus.js';
import { newestQueued, queueKey, surelyHolds, type Queue } from '../reads/claimable.js';
import { RunQueries } from '../reads/run-queries.js';
import type { Commit } from '../results.js';
import { ClaimLine, RETURN_MS, type Attempt } from './claim-line.js';
import { RecentlyQueued } from './recently-queued.js';

const MAX_WAITING = { total: 10_000, perTenant: 2_000 };

export interface Wait {
  tenant: TenantFilter;
  /** A run's id, or the queue of an agent. */
  awaited: string | Queue;
  waitS: number;
  signal: AbortSignal | undefined;
}

/**
 * Holds claims until there is something to claim. They hold no connection. A run that is queued here goes straight to one of
 * them, and two queries look for those of other instances on behalf of all.
 */
@Injectable()
export class WaitingClaims implements BeforeApplicationShutdown {
  private readonly runLines = new Map<string, ClaimLine>();
  /** One that has emptied stays until the next look, so that a busy worker's next claims need no search. */
  private readonly queueLines = new Map<string, ClaimLine>();
  private readonly recent = new RecentlyQueued();
  private readonly quota = new Quota(MAX_WAITING);
  private readonly failures = new FailureLog('Looking for runs to claim');
  private readonly failing = new FailureStreak();
  private watching: Subscription | undefined;
  private closed = false;

  constructor(
    private readonly database: Database,
    private readonly runs: RunQueries,
    private readonly bus: ChangeBus,
    private readonly metrics: Metrics,
  ) {}

  async claim(wait: Wait, attempt: Attempt): Promise<Claim | null> {
    if (wait.waitS === 0) return attempt({});
    if (this.closed) return (await attempt({})) ?? refuseToWait();
    const { awaited, signal } = wait;
    const queue = typeof awaited === 'string' ? undefined : awaited;
    const [lines, key] = queue ? [this.queueLines, queueKey(queue)] : [this.runLines, awaited as string];
    // It joins before it tries, so that it misses no news in between.
    const line = lines.get(key) ?? new ClaimLine(queue, this.recent, () => void this.look());
    lines.set(key, line);
    line.members++;
    this.watch();
    try {
      const first = await line.tryFirst(attempt);
      return first || signal?.aborted ? first : await this.waitIn(line, wait, attempt);
    } finally {
      const isKept = queue && !queue.reach.allows;
      line.leftAt = performance.now();
      if (--line.members === 0 && !isKept && lines.get(key) === line) lines.delete(key);
    }
  }

  /**
   * Offers a queued run that is about to be saved, so that its start and its claim can be one write. Resolves when a claim
   * has had its chance. Undefined if none is waiting, and none is on its way.
   */
  offerUnsaved(run: StoredRun): Promise<unknown> | undefined {
    const holders = this.holdersOf(run);
    const isWoken = this.wakeOneOf(holders);
    if (!isWoken && !holders.some(([, line]) => line.expectsClaims)) return undefined;
    return this.recent.addUnsaved(run, isWoken ? 0 : RETURN_MS);
  }

  beforeApplicationShutdown(): void {
    this.closed = true;
    this.failAll();
  }

  private async waitIn(
    line: ClaimLine,
    { tenant, waitS, signal }: Wait,
    attempt: Attempt,
  ): Promise<Claim | null> {
    if (!this.quota.take(tenant)) refuseToWait();
    this.metrics.waitingClaims.inc();
    try {
      // A last attempt at the end finds the receipt of a twin request that won meanwhile.
      return (await line.wait(attempt, waitS, signal)) ?? (signal?.aborted ? null : await attempt({}));
    } finally {
      this.quota.give(tenant);
      this.metrics.waitingClaims.dec();
    }
  }

  /** Until a look finds no line left. */
  private watch(): void {
    if (this.watching?.closed === false) return;
    const { lifecycleElsewhere$, commits$, accessChanges$ } = this.bus;
    this.watching = lifecycleElsewhere$.subscribe(() => void this.look());
    this.watching.add(commits$.subscribe((commit) => commit.status && this.hear(commit)));
    this.watching.add(accessChanges$.subscribe((runId) => this.recent.delete(runId) && void this.look()));
  }

  private failAll(): void {
    for (const lines of [this.runLines, this.queueLines]) {
      for (const line of lines.values()) line.fail();
      lines.clear();
    }
    this.forget(this.recent.ids);
  }

  private hear({ runId, queued }: Commit): void {
    this.runLines.get(runId)?.invalidate();
    this.recent.delete(runId);
    if (queued) this.offer(queued);
  }

  private offer(run: StoredRun): void {
    const holders = this.holdersOf(run);
    if (holders.length > 0 && !this.recent.add(run)) for (const [, line] of holders) line.invalidate();
    else if (!this.wakeOneOf(holders) && this.queueLines.values().some(({ queue }) => queue?.reach.allows))
      void this.look();
  }

  private holdersOf(run: StoredRun): [string, ClaimLine][] {
    return [...this.queueLines].filter(([, { queue }]) => surelyHolds(queue as Queue, run));
  }

  private wakeOneOf(lines: [string, ClaimLine][]): boolean {
    for (const [key, line] of lines) {
      if (!line.offer()) continue;
      // To the back, so that the lines take turns.
      this.queueLines.delete(key);
      this.queueLines.set(key, line);
      return true;
    }
    return false;
  }

  private forget(runIds: string[]): void {
    for (const runId of runIds) this.recent.delete(runId);
    if (this.runLines.size + this.queueLines.size === 0) this.watching?.unsubscribe();
  }

  /** What is recent counts only until the database has been asked, as another instance may have changed it. */
  private readonly look = coalesce(async () => {
    for (const [key, { members }] of this.queueLines) if (members === 0) this.queueLines.delete(key);
    const [runLines, queueLines, outdated] = [
      [...this.runLines],
      [...this.queueLines.values()],
      this.recent.ids,
    ];
    try {
      const heads = runLines.length > 0 ? await this.runs.heads(runLines.map(([runId]) => runId)) : undefined;
      const newest = await newestQueued(
        this.database,
        queueLines.map(({ queue }) => queue as Queue),
      );
      this.forget(outdated);
      for (const [runId, line] of runLines)
        if (!isPaused(heads?.get(runId)?.status ?? 'error')) line.invalidate();
      for (const line of queueLines) line.noteNewest(newest.get(line.queue as Queue));
      this.failing.reset();
    } catch (error) {
      this.failures.report(error);
      if (this.failing.failed()) this.failAll();
    }
  });
}

function refuseToWait(): never {
  throw new UnavailableError('No more claims can wait just now. Try again in a few seconds.');
}
