import { Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import type { Subscription } from 'rxjs';
import { coalesce } from '../../concurrency/coalesce.js';
import { FailureStreak } from '../../concurrency/failure-streak.js';
import { Quota } from '../../concurrency/quota.js';
import { WaitQueue } from '../../concurrency/wait-queue.js';
import { Database } from '../../database/database.js';
import { UnavailableError } from '../../domain/errors.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import { isPaused } from '../../runs/rules/status.js';
import type { StoredRun } from '../../runs/run.entity.js';
import { FailureLog } from '../../telemetry/failure-log.js';
import { Metrics } from '../../telemetry/metrics.js';
import type { Claim } from '../../wire.js';
import { ChangeBus } from '../change-bus.js';
import { newestQueued, surelyHolds, type Newest, type Queue } from '../reads/claimable.js';
import { RunQueries } from '../reads/run-queries.js';
import type { Commit } from '../results.js';
import type { QueueNews } from './claims.js';

const MAX_WAITING = { total: 10_000, perTenant: 2_000 };

/** How soon a line tries an unchanged queue again, where it may not reach the runs. */
const RETRY_MS = 1_000;

/** A run's id, or the queue of an agent. */
type Wanted = string | Queue;

type Attempt = (news: QueueNews) => Promise<Claim | null>;

/** Claims that want the same thing. They are woken a few at a time, so that one run does not set a whole fleet querying. */
interface Line {
  awaited: Wanted;
  queue: WaitQueue;
  /** Those in the queue, and those that have left it to try. */
  members: number;
  /** Something may have become claimable while nobody was in the queue to hear of it. */
  hasMissedNews?: boolean;
  /** Runs queued here, each for one claim that has been woken to take it. */
  offers: string[];
  hasFailed?: true;
  /** The agent's newest queued run when the line last tried, and when that was. */
  tried?: { newest: string; at: number };
}

export interface Wait {
  tenant: TenantFilter;
  /** Claims with the same key would win the same runs. */
  lineKey: string;
  awaited: Wanted;
  waitS: number;
  signal: AbortSignal | undefined;
}

/**
 * Holds claims until there is something to claim. They hold no connection. A run that is queued here goes straight to one of
 * them, and two queries look for those of other instances on behalf of all.
 */
@Injectable()
export class WaitingClaims implements BeforeApplicationShutdown {
  private readonly lines = new Map<string, Line>();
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
    const { tenant, lineKey, waitS, signal } = wait;
    const first = await attempt({ isEmpty: waitS > 0 && isIdle(this.lines.get(lineKey)) });
    if (first || waitS === 0 || signal?.aborted) return first;
    if (this.closed || !this.quota.take(tenant)) {
      throw new UnavailableError('No more claims can wait just now. Try again in a few seconds.');
    }
    this.recount();
    try {
      // A last attempt at the end finds the receipt of a twin request that won meanwhile.
      return (await this.waitInLine(wait, attempt)) ?? (signal?.aborted ? null : await attempt({}));
    } finally {
      this.quota.give(tenant);
      this.recount();
    }
  }

  beforeApplicationShutdown(): void {
    this.closed = true;
    this.failAll();
  }

  /** Null once the time is up or the signal has aborted. */
  private async waitInLine(
    { lineKey, awaited, waitS, signal }: Wait,
    attempt: Attempt,
  ): Promise<Claim | null> {
    const line: Line = this.lines.get(lineKey) ?? { awaited, queue: new WaitQueue(), members: 0, offers: [] };
    this.lines.set(lineKey, line);
    line.members++;
    const deadline = performance.now() + waitS * 1000;
    // The answer may have landed since the first attempt.
    if (!isIdle(line)) void this.look();
    try {
      while (await line.queue.wait(lineKey, { timeoutMs: deadline - performance.now(), signal })) {
        const claim = line.hasFailed ? null : await this.tryFor(line, attempt);
        if (claim) return claim;
        if (line.hasFailed) throw new UnavailableError();
      }
      return null;
    } finally {
      if (--line.members === 0 && this.lines.get(lineKey) === line) this.lines.delete(lineKey);
    }
  }

  private tryFor(line: Line, attempt: Attempt): Promise<Claim | null> {
    const offered = line.offers.shift();
    return offered ? this.take(offered, attempt) : this.search(line, attempt);
  }

  private async take(offered: string, attempt: Attempt): Promise<Claim | null> {
    let claim: Claim | null | undefined;
    try {
      return (claim = await attempt({ offered }));
    } finally {
      // The run may still be there for another.
      if (claim?.run.run_id !== offered) void this.look();
    }
  }

  /** Unless it finds nothing, the next two in line search too, so that a long queue soon has them all. */
  private async search(line: Line, attempt: Attempt): Promise<Claim | null> {
    let claim: Claim | null | undefined;
    line.hasMissedNews = false;
    try {
      return (claim = await attempt({}));
    } finally {
      if (claim !== null) [line, line].forEach(wake);
      else if (line.hasMissedNews as boolean) void this.look();
    }
  }

  private failAll(): void {
    for (const line of this.lines.values()) {
      line.hasFailed = true;
      while (line.queue.wake());
    }
    this.lines.clear();
  }

  private recount(): void {
    this.metrics.waitingClaims.set(this.quota.used);
    if (this.quota.used === 0) this.watching?.unsubscribe();
    else if (this.watching?.closed !== false) {
      this.watching = this.bus.lifecycleElsewhere$.subscribe(() => void this.look());
      this.watching.add(this.bus.commits$.subscribe((commit) => commit.status && this.hear(commit)));
    }
  }

  private hear({ runId, queued }: Commit): void {
    const own = this.lines.get(runId);
    if (own) wake(own);
    if (queued && !this.offer(queued)) void this.look();
  }

  /** Says whether a claim was woken for the run. A line that may have older runs is passed over, as those come first. */
  private offer(run: StoredRun): boolean {
    for (const [key, line] of this.lines) {
      if (typeof line.awaited === 'string' || !isIdle(line) || !surelyHolds(line.awaited, run)) continue;
      // To the back, so that the lines take turns.
      this.lines.delete(key);
      this.lines.set(key, line);
      line.offers.push(run.id);
      return line.queue.wake();
    }
    return false;
  }

  private readonly look = coalesce(async () => {
    const lines = [...this.lines.values()];
    const runIds = lines.flatMap(({ awaited }) => (typeof awaited === 'string' ? awaited : []));
    const queues = lines.flatMap(({ awaited }) => (typeof awaited === 'string' ? [] : awaited));
    try {
      const heads = runIds.length > 0 ? await this.runs.heads(runIds) : undefined;
      const newest = await newestQueued(this.database, queues);
      for (const line of lines) {
        const { awaited } = line;
        const ready =
          typeof awaited === 'string'
            ? !isPaused(heads?.get(awaited)?.status ?? 'error')
            : isWorthTrying(line, newest.get(awaited));
        if (ready) wake(line);
      }
      this.failing.reset();
    } catch (error) {
      this.failures.report(error);
      if (this.failing.failed()) this.failAll();
    }
  });
}

function wake(line: Line): void {
  if (!line.queue.wake()) line.hasMissedNews = true;
}

/** Claims are waiting in it, so either there is nothing for them or one of them is finding out. */
function isIdle(line: Line | undefined): boolean {
  return line !== undefined && !line.hasMissedNews && !line.queue.isEmpty;
}

/** A run that the line turned out not to reach must not keep waking it. */
function isWorthTrying(line: Line, newest: Newest | undefined): boolean {
  if (newest === undefined) return false;
  if (!newest.isSure && line.tried?.newest === newest.runId && performance.now() - line.tried.at < RETRY_MS)
    return false;
  line.tried = { newest: newest.runId, at: performance.now() };
  return true;
}
