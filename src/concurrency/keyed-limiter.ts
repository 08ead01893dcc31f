import { FairLimiter } from './fair-limiter.js';

/** Runs a bounded number of each key's tasks at once, in order. One that has waited too long is refused. */
export class KeyedLimiter {
  private readonly busy = new Map<unknown, FairLimiter>();

  constructor(
    private readonly size: number,
    private readonly timeoutMs?: number,
  ) {}

  async run<Result>(key: unknown, task: () => Promise<Result>, deadline?: number): Promise<Result> {
    const limiter = this.busy.getOrInsertComputed(key, () => new FairLimiter(this.size, this.timeoutMs));
    try {
      return await limiter.run(key, task, deadline);
    } finally {
      if (limiter.isIdle && this.busy.get(key) === limiter) this.busy.delete(key);
    }
  }
}
