import { LRUCache } from 'lru-cache';

/** How stale an access decision may be. Open feeds are checked each second, which keeps revocation within 5 s. */
export const ACCESS_CACHE_MS = 750;

/**
 * Remembers a look-up for a moment, counted from when it began. Misses and failures are not remembered, so
 * something just created is found at once, and nothing stale is served while the database is away.
 */
export class BriefCache<Value> {
  private readonly entries = new LRUCache<string, Promise<Value | undefined>>({
    max: 20_000,
    ttl: ACCESS_CACHE_MS,
    ttlResolution: 0,
  });

  constructor(private readonly load: (key: string) => Promise<Value | undefined>) {}

  get(key: string): Promise<Value | undefined> {
    return this.entries.get(key) ?? this.reload(key);
  }

  reload(key: string): Promise<Value | undefined> {
    const loading = this.load(key);
    this.entries.set(key, loading);
    const forget = () => this.entries.peek(key, { allowStale: true }) === loading && this.entries.delete(key);
    void loading.then((value) => value === undefined && forget(), forget);
    return loading;
  }

  forget(key: string): void {
    this.entries.delete(key);
  }

  clear(): void {
    this.entries.clear();
  }
}
