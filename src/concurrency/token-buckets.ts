const SECOND_MS = 1_000;

interface Bucket {
  tokens: number;
  filledAt: number;
}

/** A token bucket for each tenant, which holds one second's requests. Only tenants of the last two seconds take memory. */
export class TokenBuckets {
  private recent = new Map<unknown, Bucket>();
  private older = new Map<unknown, Bucket>();
  private agedAt = 0;

  constructor(private readonly perS: number) {}

  /** Counts a request, or nothing if it is past the rate. */
  take(tenant: unknown, now = performance.now()): boolean {
    // A bucket that has been left alone for a second is full, like a new one.
    if (now - this.agedAt >= SECOND_MS) {
      [this.older, this.recent] = [this.recent, new Map<unknown, Bucket>()];
      this.agedAt = now;
    }
    let bucket = this.recent.get(tenant);
    if (!bucket) {
      bucket = this.older.get(tenant) ?? { tokens: this.perS, filledAt: now };
      this.recent.set(tenant, bucket);
    }
    bucket.tokens = Math.min(this.perS, bucket.tokens + ((now - bucket.filledAt) * this.perS) / SECOND_MS);
    bucket.filledAt = now;
    if (bucket.tokens < 1) return false;
    bucket.tokens--;
    return true;
  }
}
