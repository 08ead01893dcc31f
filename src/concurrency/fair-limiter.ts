import { RoundRobin } from './round-robin.js';

/** Runs a bounded number of tasks at once, taking the waiting ones from each key in turn. */
export class FairLimiter {
  private readonly waiting = new RoundRobin<() => void>();

  constructor(private free: number) {}

  async run<Result>(key: unknown, task: () => Promise<Result>): Promise<Result> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((resolve) => this.waiting.add(key, resolve));
    try {
      return await task();
    } finally {
      const next = this.waiting.take();
      if (next) next();
      else this.free++;
    }
  }
}
