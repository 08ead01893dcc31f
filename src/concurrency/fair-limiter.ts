import { WaitQueue } from './wait-queue.js';

/** Runs a bounded number of tasks at once, taking the waiting ones from each key in turn. */
export class FairLimiter {
  private readonly waiting = new WaitQueue();

  constructor(private free: number) {}

  async run<Result>(key: unknown, task: () => Promise<Result>): Promise<Result> {
    if (this.free > 0) this.free--;
    else await this.waiting.wait(key);
    try {
      return await task();
    } finally {
      if (!this.waiting.wake()) this.free++;
    }
  }
}
