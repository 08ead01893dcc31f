import { UnavailableError } from '../domain/errors.js';
import { WaitQueue } from './wait-queue.js';

/** Runs the tasks of one key one at a time, in order. A task that has waited too long is refused. */
export class KeyedMutex {
  /** A key is here while one of its tasks runs. */
  private readonly held = new Map<string, WaitQueue>();

  constructor(private readonly timeoutMs: number) {}

  async run<Result>(key: string, task: () => Promise<Result>): Promise<Result> {
    const waiting = this.held.get(key);
    if (!waiting) this.held.set(key, new WaitQueue());
    else if (!(await waiting.wait(key, { timeoutMs: this.timeoutMs }))) throw new UnavailableError();
    try {
      return await task();
    } finally {
      if (!this.held.get(key)?.wake()) this.held.delete(key);
    }
  }
}
