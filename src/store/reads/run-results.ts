import { Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import type { Subscription } from 'rxjs';
import sql, { raw } from 'sql-template-tag';
import { batchByKey } from '../../concurrency/batch-by-key.js';
import { coalesce } from '../../concurrency/coalesce.js';
import { FailureStreak } from '../../concurrency/failure-streak.js';
import { Quota } from '../../concurrency/quota.js';
import { WaitQueue } from '../../concurrency/wait-queue.js';
import { Database, type Queries } from '../../database/database.js';
import { RunNotFoundError, UnavailableError } from '../../domain/errors.js';
import { LIMITS } from '../../domain/limits.js';
import { isInTenant, type TenantFilter } from '../../domain/tenant-scope.js';
import type { LoggedEvent } from '../../events/rules/stored-events.js';
import { isTerminal } from '../../runs/rules/status.js';
import { IS_FINISHED, type StoredRun } from '../../runs/run.entity.js';
import { FailureLog } from '../../telemetry/failure-log.js';
import { Metrics } from '../../telemetry/metrics.js';
import { ChangeBus } from '../change-bus.js';
import { decodeChunk, type ChunkRow } from '../rows/event-chunk.js';
import { SavedRuns } from '../writes/saved-runs.js';
import { readLog } from './history.js';
import { RunQueries } from './run-queries.js';

const MAX_WAITING_RESULTS = { total: 20_000, perTenant: 5_000 };

/** The last event of a run that has just ended here, `'read'` if it ended elsewhere or was erased, or why the wait failed. */
type Ending = LoggedEvent | 'read' | Error;

/** Anything larger is not read in a statement that many runs share. */
const SHARED_ENDING_BYTES = 4 * 1024;

type EndingRow = Pick<StoredRun, 'id' | 'tenant' | 'status' | 'last_sequence_index'> &
  (ChunkRow | { lines: null });

/** Each run, with the chunk of its last event if it has ended and that is small. */
function readEndings(queries: Queries, runIds: string[]): Promise<EndingRow[]> {
  return queries.rows(sql`
    SELECT r.id, r.tenant, r.status, r.last_sequence_index, c.first_index, c.created_at, c.lines FROM runfeed.runs r
    LEFT JOIN LATERAL (
      SELECT first_index, created_at, lines FROM runfeed.event_chunks
      WHERE r.${raw(IS_FINISHED)} AND run_id = r.id AND last_index = r.last_sequence_index AND octet_length(lines) <= ${SHARED_ENDING_BYTES} OFFSET 0) c ON true
    WHERE r.id = ANY(${runIds}::uuid[])`);
}

/** Holds requests until their run ends. They hold no connection: a local end brings its event, and one query looks for all others. */
@Injectable()
export class RunResults implements BeforeApplicationShutdown {
  private readonly waiting = new Map<string, Set<(ending: Ending) => void>>();
  /** Awaited runs that another instance may have ended. */
  private readonly unchecked = new Set<string>();
  private readonly quota = new Quota(MAX_WAITING_RESULTS);
  private readonly failures = new FailureLog('Looking for runs that have ended');
  private readonly failing = new FailureStreak();
  private readonly load = batchByKey<EndingRow>(
    (row) => row.id,
    (runIds) => readEndings(this.database, runIds),
  );
  private listening: Subscription | undefined;
  private closed = false;

  constructor(
    private readonly database: Database,
    private readonly runs: RunQueries,
    private readonly savedRuns: SavedRuns,
    private readonly bus: ChangeBus,
    private readonly metrics: Metrics,
  ) {}

  /** The run's last event. Null if the time is up or the signal aborts before there is one. */
  async wait(
    tenant: TenantFilter,
    runId: string,
    waitS: number,
    signal?: AbortSignal,
  ): Promise<LoggedEvent | null> {
    if (waitS === 0) return this.read(tenant, runId);
    if (this.closed || !this.quota.take(tenant))
      throw new UnavailableError(
        'No more requests can wait for a result just now. Try again in a few seconds.',
      );
    this.metrics.waitingResults.inc();
    let ending: Ending | undefined;
    const queue = new WaitQueue();
    const listener = (news: Ending) => {
      ending ??= news;
      queue.wake();
    };
    const listeners = this.waiting.getOrInsertComputed(runId, () => new Set()).add(listener);
    if (this.listening?.closed !== false) this.listening = this.listen();
    try {
      // The bus does not check the tenant, but `holds` and `read` both do. A run that was just saved here is not read
      // first: if another instance has ended it since, a poll finds that, or the read after the wait.
      const isUnread = this.savedRuns.holds(tenant, runId);
      const last = isUnread ? null : await this.read(tenant, runId);
      if (last) return last;
      if (!ending) await queue.wait(runId, { timeoutMs: waitS * 1000, signal });
      if (ending instanceof Error) throw ending;
      if (isUnread && !signal?.aborted) ending ??= 'read';
      return ending === 'read' ? await this.read(tenant, runId) : (ending ?? null);
    } finally {
      if (listeners.delete(listener) && listeners.size === 0) this.waiting.delete(runId);
      if (this.waiting.size === 0) this.listening.unsubscribe();
      this.quota.give(tenant);
      this.metrics.waitingResults.dec();
    }
  }

  beforeApplicationShutdown(): void {
    this.closed = true;
    this.failAll();
  }

  private listen(): Subscription {
    const { commits$, hints$, accessChanges$, polls$ } = this.bus;
    const all = commits$.subscribe(({ runId, status, events }) => {
      if (status && isTerminal(status)) this.tell(runId, events.at(-1) as LoggedEvent);
    });
    all.add(hints$.subscribe(({ runIds, lifecycle }) => lifecycle && this.check(runIds)));
    // The run may have been erased.
    all.add(accessChanges$.subscribe((runId) => this.check([runId])));
    all.add(polls$.subscribe(() => this.check(this.waiting.keys())));
    return all;
  }

  private async read(tenant: TenantFilter, runId: string): Promise<LoggedEvent | null> {
    const row = await this.load(runId);
    if (!row || !isInTenant(tenant, row.tenant)) throw new RunNotFoundError();
    if (!isTerminal(row.status)) return null;
    if (row.lines !== null) return decodeChunk(row).at(-1) ?? null;
    const range = { after: row.last_sequence_index - 1, limit: 1, maxBytes: LIMITS.pageBytes };
    return (await readLog(this.database.reading(tenant), tenant, runId, range)).events[0] ?? null;
  }

  private tell(runId: string, ending: Ending): void {
    this.waiting.get(runId)?.forEach((listener) => listener(ending));
  }

  private failAll(): void {
    for (const runId of this.waiting.keys()) this.tell(runId, new UnavailableError());
  }

  private check(runIds: Iterable<string>): void {
    for (const runId of runIds) if (this.waiting.has(runId)) this.unchecked.add(runId);
    if (this.unchecked.size > 0) void this.checkTogether();
  }

  private readonly checkTogether = coalesce(async () => {
    const runIds = [...this.unchecked];
    this.unchecked.clear();
    try {
      const heads = await this.runs.heads(runIds);
      for (const runId of runIds) {
        const head = heads.get(runId);
        if (!head || isTerminal(head.status)) this.tell(runId, 'read');
      }
      this.failing.reset();
    } catch (error) {
      this.failures.report(error);
      if (this.failing.failed()) this.failAll();
    }
  });
}
