import { UnavailableError } from '../domain/errors.js';

/** Runs the tasks of one key one at a time, in order. A task that has waited too long for its turn is refused. */
export class Turns {
  /** A key is here while one of its tasks runs. */
  private readonly waiting = new Map<string, Set<() => void>>();

  constructor(private readonly waitLimitMs: number) {}

  async run<Result>(key: string, task: () => Promise<Result>): Promise<Result> {
    const line = this.waiting.get(key);
    if (line) await this.waitIn(line);
    else this.waiting.set(key, new Set());
    try {
      return await task();
    } finally {
      const [next] = this.waiting.get(key) ?? [];
      if (next) next();
      else this.waiting.delete(key);
    }
  }

  private waitIn(line: Set<() => void>): Promise<void> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        line.delete(begin);
        reject(new UnavailableError());
      }, this.waitLimitMs);
      function begin(): void {
        line.delete(begin);
        clearTimeout(timer);
        resolve();
      }
      line.add(begin);
    });
  }
}
