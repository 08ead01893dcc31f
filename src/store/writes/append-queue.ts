import { Quota } from '../../concurrency/quota.js';
import { RoundRobin } from '../../concurrency/round-robin.js';
import { UnavailableError } from '../../domain/errors.js';
import { MIB } from '../../domain/limits.js';
import { charsOf } from '../../events/rules/stored-events.js';
import type { Appended } from '../../wire.js';
import type { Append, Group } from './append-statement.js';

const MAX_QUEUED_BYTES = { total: 128 * MIB, perTenant: 64 * MIB };
/** What one commit takes, unless a single request is larger. It bounds how long another tenant waits behind a flood. */
const BATCH_BYTES = MIB;
/** What holding a request, an append that shares its request, and an event costs besides its data. */
const OVERHEAD_BYTES = { request: 4_096, shared: 512, event: 64 };

export interface QueuedAppend extends Append {
  bytes: number;
  queuedAt: number;
  resolve(result: Appended): void;
  reject(error: unknown): void;
}

function bytesHeldBy({ events, isShared }: Append): number {
  const overhead = OVERHEAD_BYTES[isShared ? 'shared' : 'request'];
  return events.reduce((sum, event) => sum + charsOf(event) + OVERHEAD_BYTES.event, overhead);
}

/** Appends that wait for a commit: bounded in bytes, in order within a run, and taken from each tenant in turn. */
export class AppendQueue {
  readonly bytes = new Quota(MAX_QUEUED_BYTES);
  /** Apart, so that no flood of events can keep a heartbeat out. */
  private readonly heartbeatBytes = new Quota(MAX_QUEUED_BYTES);
  /** A run is here from its first waiting request until its last is settled. */
  private readonly waiting = new Map<string, QueuedAppend[]>();
  /** Runs that have requests waiting and none under way. */
  private readonly ready = new RoundRobin<string>();

  get hasReady(): boolean {
    return !this.ready.isEmpty;
  }

  add(append: Append): Promise<Appended> {
    const { tenant, runId, receipt, claimId, batch, isShared, events } = append;
    const bytes = bytesHeldBy(append);
    if (!this.quotaOf(append).take(tenant, bytes)) {
      throw new UnavailableError(
        'Too many appends are waiting, and this one was not stored. Send it again in a few seconds.',
      );
    }
    return new Promise((resolve, reject) => {
      const queuedAt = performance.now();
      const request = {
        tenant,
        runId,
        receipt,
        claimId,
        batch,
        isShared,
        events,
        bytes,
        queuedAt,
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
  take(): Group<QueuedAppend>[] {
    const groups: Group<QueuedAppend>[] = [];
    for (let room = BATCH_BYTES, runId; room > 0 && (runId = this.ready.take());) {
      const line = this.waiting.get(runId) as Group<QueuedAppend>;
      const [first] = line;
      let count = 1;
      room -= first.bytes;
      const keys = line.length > 1 ? new Set([keyOf(first)]) : undefined;
      for (let next; room > 0 && (next = line[count]) && isAlike(first, next); count++) {
        // A retry waits for the commit of the request that it repeats, and then finds its receipt.
        if (next.receipt && keys?.has(keyOf(next))) break;
        keys?.add(keyOf(next));
        room -= next.bytes;
      }
      groups.push(line.splice(0, count) as Group<QueuedAppend>);
    }
    return groups;
  }

  release(group: Group<QueuedAppend>): void {
    const [{ tenant, runId }] = group;
    for (const request of group) this.quotaOf(request).give(tenant, request.bytes);
    const next = this.waiting.get(runId)?.[0];
    if (next) this.ready.add(next.tenant, runId);
    else this.waiting.delete(runId);
  }

  private quotaOf({ events }: Append): Quota {
    return events.length > 0 ? this.bytes : this.heartbeatBytes;
  }
}

const keyOf = ({ receipt }: Append) => receipt?.keyHash.toString('latin1');

function isAlike(one: Append, other: Append): boolean {
  return (
    one.tenant === other.tenant && one.claimId === other.claimId && (one.batch ?? other.batch) === undefined
  );
}
