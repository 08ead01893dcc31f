import { RoundRobin } from './round-robin.js';

interface WaitLimits {
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** Whatever waits in this process waits here: in order within a key, and each key in turn. */
export class WaitQueue {
  private readonly waiters = new RoundRobin<(isWoken: boolean) => void>();

  get isEmpty(): boolean {
    return this.waiters.isEmpty;
  }

  /** Resolves to true when woken, and to false once the time is up or the signal has aborted. */
  wait(key: unknown, { timeoutMs, signal }: WaitLimits = {}): Promise<boolean> {
    if (signal?.aborted) return Promise.resolve(false);
    return new Promise((resolve) => {
      const leave = (isWoken: boolean) => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', giveUp);
        resolve(isWoken);
      };
      const giveUp = () => {
        this.waiters.delete(key, leave);
        leave(false);
      };
      const timer = timeoutMs === undefined ? undefined : setTimeout(giveUp, Math.max(0, timeoutMs));
      signal?.addEventListener('abort', giveUp);
      this.waiters.add(key, leave);
    });
  }

  /** Wakes the next waiter, and says whether there was one. */
  wake(): boolean {
    const next = this.waiters.take();
    next?.(true);
    return next !== undefined;
  }
}
