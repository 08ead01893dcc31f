/** After this many failures a receiver counts as down: new events wait in the log, at no cost, and one is tried now and then. */
const DOWN = { afterFailures: 100, tryEveryMs: 5_000 };

/** Whether a receiver is down, going by the first attempts that have failed since its last success. */
export class ReceiverHealth {
  private lastFailedAt = -Infinity;

  constructor(public consecutiveFailures: number) {}

  get isDown(): boolean {
    return this.consecutiveFailures >= DOWN.afterFailures;
  }

  get isDueForTry(): boolean {
    return performance.now() - this.lastFailedAt > DOWN.tryEveryMs;
  }

  failed(): void {
    this.consecutiveFailures++;
    this.lastFailedAt = performance.now();
  }

  succeeded(): void {
    this.consecutiveFailures = 0;
  }
}
