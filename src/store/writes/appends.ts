import { Injectable } from '@nestjs/common';
import { FairLimiter } from '../../concurrency/fair-limiter.js';
import { Settings } from '../../config/settings.js';
import { Database, type Session } from '../../database/database.js';
import { sqlState, UNIQUE_VIOLATION } from '../../database/failures.js';
import { RunfeedError, UnavailableError } from '../../domain/errors.js';
import { toLogged, type EncodedEvent, type LoggedEvent } from '../../events/rules/stored-events.js';
import { assertClaimHeld, assertRunning } from '../../runs/rules/status.js';
import { Metrics } from '../../telemetry/metrics.js';
import type { Appended } from '../../wire.js';
import { ChangeBus } from '../change-bus.js';
import { AppendQueue, type Group, type QueuedAppend } from './append-queue.js';
import { appendGroups, type AppendedRow } from './append-statement.js';
import { lockRun } from './lock-runs.js';
import { findReceipt } from './receipts.js';
import type { Target } from './run-transactions.js';

/** One commit can be prepared while another is at the database. More would only make each of them smaller. */
const CONCURRENT_COMMITS = 2;

/** Group commit: whatever appends are waiting share one statement and one flush. */
@Injectable()
export class Appends {
  private readonly queue = new AppendQueue();
  /** Runs that wait for a lock may not take the whole pool. */
  private readonly lockWaits: FairLimiter;
  private commitsUnderWay = 0;
  private scheduled = false;

  constructor(
    private readonly database: Database,
    private readonly bus: ChangeBus,
    private readonly metrics: Metrics,
    private readonly settings: Settings,
  ) {
    this.lockWaits = new FairLimiter(Math.floor(settings.poolSize / 2));
  }

  append(target: Target, events: EncodedEvent[]): Promise<Appended> {
    const appended = this.queue.add(target, events);
    this.schedule();
    return appended;
  }

  /** Waits only for the end of this tick of the event loop, so that requests read together commit together. */
  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    setImmediate(() => {
      this.scheduled = false;
      while (this.commitsUnderWay < CONCURRENT_COMMITS && this.queue.hasReady)
        void this.commit(this.queue.take());
      this.metrics.queuedAppendBytes.set(this.queue.bytes.used);
    });
  }

  private async commit(groups: Group[]): Promise<void> {
    const timely = groups.filter((group) => !this.refuseIfOverdue(group));
    if (timely.length === 0) return;
    this.commitsUnderWay++;
    try {
      const rows = new Map((await appendGroups(this.database, timely)).map((row) => [row.id, row]));
      this.metrics.appendCommits.inc();
      for (const group of timely) {
        const row = rows.get(group.runId);
        if (row) {
          this.acknowledge(group.requests, row);
          this.release(group);
        } else {
          void this.commitAlone(group);
        }
      }
    } catch (error) {
      // Only a statement that is known to have rolled back may be tried again.
      const rolledBack = sqlState(error) === UNIQUE_VIOLATION || sqlState(error)?.startsWith('40');
      for (const group of timely) {
        if (rolledBack) void this.commitAlone(group);
        else this.fail(group, error);
      }
    } finally {
      this.commitsUnderWay--;
      this.schedule();
    }
  }

  /** For a run that the shared statement left out: waits for its lock, and checks each request by itself. */
  private commitAlone(group: Group): Promise<void> {
    return this.lockWaits.run(group.tenant, async () => {
      if (this.refuseIfOverdue(group)) return;
      try {
        const settle = await this.database.transaction((session) => this.appendLocked(session, group));
        settle();
        this.release(group);
      } catch (error) {
        this.fail(group, error);
      }
    });
  }

  /** Returns what to do once the transaction has committed. A retry waits for that too: see `RunTransactions`. */
  private async appendLocked(session: Session, group: Group): Promise<() => void> {
    const { run } = await lockRun(session, group.tenant, group.runId);
    const fresh: QueuedAppend[] = [];
    const replays = new Map<QueuedAppend, Appended>();
    for (const request of group.requests) {
      try {
        const replay = await findReceipt<Appended>(session, run.id, request.receipt);
        if (replay) {
          replays.set(request, replay);
        } else {
          assertClaimHeld(run, request.claimId);
          assertRunning(run.status);
          fresh.push(request);
        }
      } catch (error) {
        if (!(error instanceof RunfeedError)) throw error;
        request.reject(error);
      }
    }
    const [row] = fresh.length > 0 ? await appendGroups(session, [{ ...group, requests: fresh }]) : [];
    return () => {
      for (const [request, replay] of replays) request.resolve(replay);
      if (row) this.acknowledge(fresh, row);
    };
  }

  private acknowledge(
    requests: QueuedAppend[],
    { id, first_index, cancel_requested, updated_at }: AppendedRow,
  ): void {
    const createdAt = updated_at.toISOString();
    const events: LoggedEvent[] = [];
    for (const request of requests) {
      for (const event of request.events)
        events.push(toLogged(event, first_index + events.length, createdAt));
    }
    this.metrics.appendedEvents.inc(events.length);
    this.bus.committed({ runId: id, events });
    // Followers and other instances hear first: someone is watching them, and the worker is only waiting.
    setImmediate(() => {
      let next = first_index;
      for (const request of requests) {
        const first_sequence_index = next;
        next += request.events.length;
        request.resolve({ first_sequence_index, last_sequence_index: next - 1, cancel_requested });
      }
    });
  }

  private refuseIfOverdue(group: Group): boolean {
    const overdue =
      performance.now() - (group.requests[0]?.queuedAt ?? 0) > this.settings.statementTimeoutS * 1000;
    if (overdue) this.fail(group, new UnavailableError());
    return overdue;
  }

  private fail(group: Group, error: unknown): void {
    for (const request of group.requests) request.reject(error);
    this.release(group);
  }

  private release(group: Group): void {
    this.queue.release(group);
    this.schedule();
  }
}
