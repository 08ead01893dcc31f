/** How stale an access decision may be. Open feeds are checked each second, which keeps revocation within 5 s. */
const MAX_AGE_MS = 750;

/**
 * Remembers look-ups for a moment. It forgets them all at once, so that it stays small and its reloads share a query.
 * Misses and failures are not remembered: something just created is found at once, and nothing outlives an outage.
 */
export class BriefCache<Value> {
  private readonly entries = new Map<string, Promise<Value | undefined>>();
  private clearedAt = 0;

  constructor(private readonly load: (key: string) => Promise<Value | undefined>) {}

  get(key: string): Promise<Value | undefined> {
    this.clearIfDue();
    return this.entries.get(key) ?? this.reload(key);
  }

  reload(key: string): Promise<Value | undefined> {
    const loading = this.load(key);
    this.entries.set(key, loading);
    const forget = () => this.entries.get(key) === loading && this.entries.delete(key);
    void loading.then((value) => value === undefined && forget(), forget);
    return loading;
  }

  set(key: string, value: Value): void {
    this.clearIfDue();
    this.entries.set(key, Promise.resolve(value));
  }

  forget(key: string): void {
    this.entries.delete(key);
  }

  clear(): void {
    this.entries.clear();
    this.clearedAt = performance.now();
  }

  private clearIfDue(): void {
    if (performance.now() - this.clearedAt > MAX_AGE_MS) this.clear();
  }
}
