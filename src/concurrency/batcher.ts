import { UnavailableError } from '../domain/errors.js';
import { RoundRobin } from './round-robin.js';

/** Past this many, more are refused at once. */
const MAX_WAITING = 20_000;

interface Job<Item, Result> {
  item: Item;
  weight: number;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

interface BatchLimits {
  /** Batches under way. More would only make each of them smaller. */
  concurrent: number;
  /** What one batch takes, unless a single item weighs more. */
  weight: number;
  /** This many items or more are shared among the free slots, so that the database works on one part while this process handles another. */
  burst?: number;
}

/** Whatever is waiting goes together, taken from each key in turn. An item waits only for the end of this tick, or for a free slot. */
export class Batcher<Item, Result> {
  private readonly waiting = new RoundRobin<Job<Item, Result>>();
  private waitingCount = 0;
  private underWay = 0;
  private isScheduled = false;

  /** @param work gives a result for each item, in their order. */
  constructor(
    private readonly work: (items: Item[]) => Promise<Result[]>,
    private readonly limits: BatchLimits,
  ) {}

  add(key: unknown, item: Item, weight = 1): Promise<Result> {
    if (this.waitingCount >= MAX_WAITING) return Promise.reject(new UnavailableError());
    this.waitingCount++;
    return new Promise((resolve, reject) => {
      this.waiting.add(key, { item, weight, resolve, reject });
      this.schedule();
    });
  }

  private take(): Job<Item, Result> | undefined {
    if (!this.waiting.isEmpty) this.waitingCount--;
    return this.waiting.take();
  }

  private schedule(): void {
    if (this.isScheduled || this.waiting.isEmpty) return;
    this.isScheduled = true;
    setImmediate(() => {
      this.isScheduled = false;
      while (this.underWay < this.limits.concurrent && !this.waiting.isEmpty) void this.runBatch();
    });
  }

  private async runBatch(): Promise<void> {
    const jobs: Job<Item, Result>[] = [];
    const { concurrent, burst = Infinity } = this.limits;
    const share = this.waitingCount / (this.waitingCount < burst ? 1 : concurrent - this.underWay);
    for (
      let room = this.limits.weight, job;
      room > 0 && jobs.length < share && (job = this.take());
      room -= job.weight
    )
      jobs.push(job);
    this.underWay++;
    try {
      const results = await this.work(jobs.map(({ item }) => item));
      jobs.forEach((job, at) => job.resolve(results[at] as Result));
    } catch (error) {
      // Those behind it would only wait their turn to learn of the same outage.
      if (error instanceof UnavailableError) for (let job; (job = this.take());) jobs.push(job);
      for (const job of jobs) job.reject(error);
    } finally {
      this.underWay--;
      this.schedule();
    }
  }
}
