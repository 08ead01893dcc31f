/** Long enough to ride out a reconnect, and short enough that whoever waits hears within about 4 s. */
const GIVE_UP_AFTER_MS = 2_500;

/** Tells a passing failure of repeated work from one that those who wait on the work must hear of. */
export class FailureStreak {
  private since: number | undefined;

  /** Returns whether to give up, after which the count starts again. */
  failed(): boolean {
    const now = performance.now();
    const hasLasted = now - (this.since ??= now) >= GIVE_UP_AFTER_MS;
    if (hasLasted) this.reset();
    return hasLasted;
  }

  reset(): void {
    this.since = undefined;
  }
}
