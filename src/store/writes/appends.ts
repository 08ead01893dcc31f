import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { FairLimiter } from '../../concurrency/fair-limiter.js';
import { Settings } from '../../config/settings.js';
import { Database, type Queries, type Session } from '../../database/database.js';
import { hasRolledBack } from '../../database/failures.js';
import { SHARED_WRITE_BYTES } from '../../database/lane.js';
import { IdempotencyConflictError, RunfeedError, UnavailableError } from '../../domain/errors.js';
import { toLogged, type LoggedEvent } from '../../events/rules/stored-events.js';
import { assertClaimHeld, assertRunning } from '../../runs/rules/status.js';
import { Metrics } from '../../telemetry/metrics.js';
import type { Appended } from '../../wire.js';
import { ChangeBus } from '../change-bus.js';
import { AppendQueue, type QueuedAppend } from './append-queue.js';
import { appendGroups, findBatch, type Append, type Group, type Stored } from './append-statement.js';
import { lockRun } from './read-snapshots.js';
import { findReceipt } from './receipts.js';
import { SavedRuns } from './saved-runs.js';

/** One commit can be prepared while another is at the database. More would only make each of them smaller. */
const CONCURRENT_COMMITS = 2;

/** How long an append may hold up the others of its request by waiting for a lock. It counts from its arrival, so that waits do not add up. */
const SHARED_LOCK_WAIT_MS = { most: 100, least: 5 };

type Queued = Group<QueuedAppend>;

/** Group commit: whatever appends are waiting share one statement and one flush. */
@Injectable()
export class Appends {
  private readonly queue = new AppendQueue();
  /** Those whose request waits with them have short waits, and do not queue behind the tenant's long ones. */
  private readonly sharedLockWaits: FairLimiter;
  private commitsUnderWay = 0;
  private scheduled = false;

  constructor(
    private readonly database: Database,
    private readonly bus: ChangeBus,
    private readonly savedRuns: SavedRuns,
    private readonly metrics: Metrics,
    private readonly settings: Settings,
  ) {
    this.sharedLockWaits = new FairLimiter(
      Math.ceil(settings.poolSize / 10),
      settings.statementTimeoutS * 1000,
    );
  }

  append(append: Append): Promise<Appended> {
    const appended = this.queue.add(append);
    this.schedule();
    return appended;
  }

  /** Waits only for the end of this tick of the event loop, so that requests read together commit together. */
  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    setImmediate(() => {
      this.scheduled = false;
      while (this.commitsUnderWay < CONCURRENT_COMMITS && this.queue.hasReady) this.send(this.queue.take());
      this.metrics.queuedAppendBytes.set(this.queue.bytes.used);
    });
  }

  private send(groups: Queued[]): void {
    const shared: Queued[] = [];
    for (const group of groups) {
      if (this.isOverdue(group)) this.fail(group, new UnavailableError());
      else if (group[0].bytes > SHARED_WRITE_BYTES)
        void this.commit(this.database.writing(group[0].tenant), [group]);
      else shared.push(group);
    }
    if (shared.length === 0) return;
    this.commitsUnderWay++;
    void this.commit(this.database, shared).then(() => {
      this.commitsUnderWay--;
      this.schedule();
    });
  }

  private async commit(queries: Queries, groups: Queued[]): Promise<void> {
    try {
      const results = await appendGroups(queries, groups);
      this.metrics.appendCommits.inc();
      const done = groups.flatMap((group, at) => {
        const stored = results[at];
        if (!stored) void this.commitAlone(group);
        return stored ? { group, stored } : [];
      });
      this.acknowledge(done);
      for (const { group } of done) this.release(group);
    } catch (error) {
      for (const group of groups) {
        if (hasRolledBack(error)) void this.commitAlone(group);
        else this.fail(group, error);
      }
    }
  }

  /** For a run that the shared statement left out: waits for its lock, and checks each request by itself. */
  private async commitAlone(group: Queued): Promise<void> {
    const [{ tenant, isShared }] = group;
    const work = (session: Session) =>
      this.isOverdue(group) ? Promise.reject(new UnavailableError()) : this.appendLocked(session, group);
    try {
      const settle = await (isShared
        ? this.sharedLockWaits.run(tenant, () => this.database.transaction(work))
        : this.database.writing(tenant).transaction(work));
      settle();
      this.release(group);
    } catch (error) {
      this.fail(group, error);
    }
  }

  /** Returns what to do once the transaction has committed. A retry waits for that too: see `RunTransactions`. */
  private async appendLocked(session: Session, group: Queued): Promise<() => void> {
    const [{ tenant, runId, claimId, isShared, queuedAt }] = group;
    if (isShared) {
      const { most, least } = SHARED_LOCK_WAIT_MS;
      const waitMs = Math.max(least, Math.round(queuedAt + most - performance.now()));
      await session.rows(sql`SELECT set_config('lock_timeout', ${String(waitMs)}, true)`);
    }
    const { run } = await lockRun(session, tenant, runId);
    const fresh: QueuedAppend[] = [];
    const replays = new Map<QueuedAppend, Appended>();
    for (const request of group) {
      try {
        const replay = await findEarlier(session, request, run.cancel_requested);
        if (replay) {
          replays.set(request, replay);
        } else {
          assertClaimHeld(run, claimId);
          assertRunning(run.status);
          fresh.push(request);
        }
      } catch (error) {
        if (!(error instanceof RunfeedError)) throw error;
        request.reject(error);
      }
    }
    const [stored] = fresh.length > 0 ? await appendGroups(session, [fresh as Queued]) : [];
    if (fresh.length > 0 && !stored)
      throw new IdempotencyConflictError(
        'batch must be 1 for the first append under a claim, and then one more than the last that was stored.',
      );
    return () => {
      for (const [request, replay] of replays) request.resolve(replay);
      if (stored) this.acknowledge([{ group: fresh, stored }]);
    };
  }

  private acknowledge(done: { group: QueuedAppend[]; stored: Stored }[]): void {
    const answers: [QueuedAppend, Appended][] = [];
    let count = 0;
    for (const { group, stored } of done) {
      const { firstIndex, createdAt, cancelRequested: cancel_requested } = stored;
      const events: LoggedEvent[] = [];
      for (const request of group) {
        const first_sequence_index = firstIndex + events.length;
        for (const event of request.events)
          events.push(toLogged(event, firstIndex + events.length, createdAt));
        answers.push([
          request,
          { first_sequence_index, last_sequence_index: firstIndex + events.length - 1, cancel_requested },
        ]);
      }
      count += events.length;
      const [{ runId }] = group as Queued;
      const hasUsage = group.some((request) => request.events.some(({ usage }) => usage));
      this.savedRuns.noteAppend(runId, hasUsage ? undefined : events.at(-1));
      if (events.length > 0) this.bus.committed({ runId, events });
    }
    this.metrics.appendedEvents.inc(count);
    // Followers and other instances hear first: someone is watching them, and the worker is only waiting.
    setImmediate(() => answers.forEach(([request, appended]) => request.resolve(appended)));
  }

  private isOverdue([{ queuedAt }]: Queued): boolean {
    return performance.now() - queuedAt > this.settings.statementTimeoutS * 1000;
  }

  private fail(group: Queued, error: unknown): void {
    for (const request of group) request.reject(error);
    this.release(group);
  }

  private release(group: Queued): void {
    this.queue.release(group);
    this.schedule();
  }
}

async function findEarlier(
  session: Session,
  append: Append,
  cancel_requested: boolean,
): Promise<Appended | undefined> {
  if (append.batch === undefined) return findReceipt<Appended>(session, append.runId, append.receipt);
  const found = await findBatch(session, append);
  return found && { first_sequence_index: found[0], last_sequence_index: found[1], cancel_requested };
}
