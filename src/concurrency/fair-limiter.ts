import { UnavailableError } from '../domain/errors.js';
import { WaitQueue } from './wait-queue.js';

/** Runs a bounded number of tasks at once, taking the waiting ones from each key in turn. One that has waited too long is refused. */
export class FairLimiter {
  private readonly waiting = new WaitQueue();
  private running = 0;

  constructor(
    private readonly size: number,
    private readonly timeoutMs?: number,
  ) {}

  get isIdle(): boolean {
    return this.running === 0;
  }

  /** A `deadline`, on the clock of `performance.now()`, replaces the timeout, so that several waits can share one. */
  async run<Result>(key: unknown, task: () => Promise<Result>, deadline?: number): Promise<Result> {
    const timeoutMs = deadline === undefined ? this.timeoutMs : deadline - performance.now();
    if (this.running < this.size) this.running++;
    else if (!(await this.waiting.wait(key, { timeoutMs }))) throw new UnavailableError();
    try {
      return await task();
    } finally {
      if (!this.waiting.wake()) this.running--;
    }
  }
}
