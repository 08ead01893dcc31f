import type { Sendable } from './delivery.service.js';
import type { Judged } from './judge.js';

/** How long a judgement of reach holds, from the start of its read. What has not left by then is read again. */
const FRESH_MS = 500;
const READ_ENTRIES = { least: 16, most: 256 };

/** An entry of the activity log that a webhook may be due. */
export interface Job {
  position: number;
  retry?: { id: string; run_id: string; attempts: number; is_last: boolean };
}

export interface QueueWork {
  /** Whether another attempt may start, with this many under way. */
  hasRoom(underWay: number): boolean;
  /** Undefined once nothing more is to be sent. */
  read(positions: number[]): Promise<Sendable | undefined>;
  /** Never rejects. */
  attempt(job: Job, entry: Judged, sendable: Sendable): Promise<void>;
  /** Its run is erased, out of reach or another agent's. */
  passOver(job: Job): void;
}

/** Jobs in the order of their positions. It reads them in batches, and starts each as soon as there is room. */
export class JobQueue {
  private readonly waiting: Job[] = [];
  private readonly underWay = new Map<Job, Promise<void>>();
  private entriesToRead = READ_ENTRIES.most;
  private wake: (() => void) | undefined;
  private isClosed = false;

  constructor(private readonly work: QueueWork) {}

  /** The lowest position that has no result yet, or Infinity. */
  get firstOpen(): number {
    const [started] = this.underWay.keys();
    return (started ?? this.waiting[0])?.position ?? Infinity;
  }

  /** Resolves once all have started. After a failure the rest go on waiting, for the next call. Calls must not overlap. */
  async send(jobs: Job[] = []): Promise<void> {
    this.waiting.push(...jobs);
    while (this.waiting.length > 0 && (await this.room())) {
      const batch = this.waiting.slice(0, this.entriesToRead);
      const staleAt = performance.now() + FRESH_MS;
      const sendable = await this.work.read(batch.map(({ position }) => position));
      if (!sendable) return;
      const isWhole = await this.start(batch, sendable, staleAt);
      // Most of a large read would go stale again on a slow receiver.
      this.entriesToRead = isWhole ? Math.min(2 * this.entriesToRead, READ_ENTRIES.most) : READ_ENTRIES.least;
    }
  }

  /** `hasRoom` may have changed its mind. */
  reconsider(): void {
    this.wake?.();
  }

  /** Starts no more, and resolves once those under way have ended. */
  async close(): Promise<void> {
    this.isClosed = true;
    this.reconsider();
    await Promise.all(this.underWay.values());
  }

  /** Returns false if the read went stale first. */
  private async start(batch: Job[], sendable: Sendable, staleAt: number): Promise<boolean> {
    // However long a read took, one attempt follows it at once. Otherwise slow reads would never send anything.
    let isOwedOne = this.work.hasRoom(this.underWay.size);
    for (const job of batch.filter(({ position }) => position <= sendable.position)) {
      const entry = sendable.entries.get(job.position);
      if (entry) {
        if (!(await this.room()) || (!isOwedOne && performance.now() > staleAt)) return false;
        isOwedOne = false;
      }
      this.waiting.shift();
      if (entry) this.underWay.set(job, this.attempt(job, entry, sendable));
      else this.work.passOver(job);
    }
    return true;
  }

  private async attempt(job: Job, entry: Judged, sendable: Sendable): Promise<void> {
    await this.work.attempt(job, entry, sendable);
    this.underWay.delete(job);
    this.reconsider();
  }

  /** False once it is closed. */
  private async room(): Promise<boolean> {
    while (!this.isClosed && !this.work.hasRoom(this.underWay.size))
      await new Promise<void>((resolve) => (this.wake = resolve));
    return !this.isClosed;
  }
}
