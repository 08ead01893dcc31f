/** A queue that serves its keys in turn, so that one tenant's backlog does not stand before another's request. */
export class RoundRobin<Item> {
  private readonly lines = new Map<unknown, Set<Item>>();

  get isEmpty(): boolean {
    return this.lines.size === 0;
  }

  /** Those that have items waiting. */
  get keys(): unknown[] {
    return [...this.lines.keys()];
  }

  add(key: unknown, item: Item): void {
    this.lines.set(key, (this.lines.get(key) ?? new Set<Item>()).add(item));
  }

  delete(key: unknown, item: Item): void {
    const line = this.lines.get(key);
    if (line?.delete(item) && line.size === 0) this.lines.delete(key);
  }

  take(): Item | undefined {
    for (const [key, line] of this.lines) {
      const [item] = line;
      line.delete(item as Item);
      this.lines.delete(key);
      if (line.size > 0) this.lines.set(key, line);
      return item;
    }
    return undefined;
  }
}
