import { Quota } from '../../concurrency/quota.js';
import { RoundRobin } from '../../concurrency/round-robin.js';
import { UnavailableError } from '../../domain/errors.js';
import { MIB } from '../../domain/limits.js';
import type { EncodedEvent } from '../../events/rules/stored-events.js';
import type { Appended } from '../../wire.js';
import type { AppendGroup } from './append-statement.js';
import type { Target } from './run-transactions.js';

const MAX_QUEUED_BYTES = { total: 128 * MIB, perTenant: 64 * MIB };
/** What one commit takes, unless a single request is larger. It bounds how long another tenant waits behind a flood. */
const BATCH_BYTES = MIB;
/** What holding a request, and each of its events, costs besides its data. */
const OVERHEAD_BYTES = { request: 4_096, event: 64 };

export interface QueuedAppend extends Target {
  events: EncodedEvent[];
  bytes: number;
  queuedAt: number;
  resolve(result: Appended): void;
  reject(error: unknown): void;
}

export type Group = AppendGroup<QueuedAppend>;

/** Appends that wait for a commit: bounded in bytes, in order within a run, and taken from each tenant in turn. */
export class AppendQueue {
  readonly bytes = new Quota(MAX_QUEUED_BYTES);
  /** A run is here from its first waiting request until its last is settled. */
  private readonly waiting = new Map<string, QueuedAppend[]>();
  /** Runs that have requests waiting and none under way. */
  private readonly ready = new RoundRobin<string>();

  get hasReady(): boolean {
    return !this.ready.isEmpty;
  }

  add({ tenant, runId, receipt, claimId }: Target, events: EncodedEvent[]): Promise<Appended> {
    const bytes = events.reduce(
      (sum, event) => sum + event.json.length + OVERHEAD_BYTES.event,
      OVERHEAD_BYTES.request,
    );
    if (!this.bytes.take(tenant, bytes)) {
      throw new UnavailableError(
        'Too many appends are waiting, and this one was not stored. Send it again in a few seconds.',
      );
    }
    return new Promise((resolve, reject) => {
      const request = {
        tenant,
        runId,
        receipt,
        claimId,
        events,
        bytes,
        queuedAt: performance.now(),
        resolve,
        reject,
      };
      const line = this.waiting.get(runId);
      if (line) {
        line.push(request);
      } else {
        this.waiting.set(runId, [request]);
        this.ready.add(tenant, runId);
      }
    });
  }

  /** The next commit's requests. Each group's run stays out of later batches until `release`. */
  take(): Group[] {
    const groups: Group[] = [];
    for (let room = BATCH_BYTES; room > 0;) {
      const runId = this.ready.take();
      if (runId === undefined) break;
      const line = this.waiting.get(runId) as [QueuedAppend, ...QueuedAppend[]];
      const { tenant, claimId } = line[0];
      const keys = new Set<string>();
      let count = 0;
      for (const request of line) {
        // A retry waits for the commit of the request that it repeats, and then finds its receipt.
        const key = request.receipt?.keyHash.toString('latin1');
        const isAlike = request.tenant === tenant && request.claimId === claimId;
        if (room <= 0 || !isAlike || (key !== undefined && keys.has(key))) break;
        if (key !== undefined) keys.add(key);
        room -= request.bytes;
        count++;
      }
      groups.push({ runId, tenant, claimId, requests: line.splice(0, count) });
    }
    return groups;
  }

  release({ runId, tenant, requests }: Group): void {
    this.bytes.give(
      tenant,
      requests.reduce((sum, request) => sum + request.bytes, 0),
    );
    const next = this.waiting.get(runId)?.[0];
    if (next) this.ready.add(next.tenant, runId);
    else this.waiting.delete(runId);
  }
}
