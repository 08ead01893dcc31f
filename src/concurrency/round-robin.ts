interface Line<Item> {
  items: Set<Item>;
  /** A new iterator would pass over the place of every item that has been taken. */
  front: Iterator<Item>;
}

/** A queue that serves its keys in turn, so that one tenant's backlog does not stand before another's request. */
export class RoundRobin<Item> {
  private readonly lines = new Map<unknown, Line<Item>>();

  get isEmpty(): boolean {
    return this.lines.size === 0;
  }

  /** Those that have items waiting. */
  get keys(): unknown[] {
    return [...this.lines.keys()];
  }

  add(key: unknown, item: Item): void {
    this.lines.getOrInsertComputed(key, newLine<Item>).items.add(item);
  }

  delete(key: unknown, item: Item): void {
    const items = this.lines.get(key)?.items;
    if (items?.delete(item) && items.size === 0) this.lines.delete(key);
  }

  take(): Item | undefined {
    for (const [key, line] of this.lines) {
      const item = line.front.next().value as Item;
      this.delete(key, item);
      if (line.items.size > 0 && this.lines.size > 1) {
        this.lines.delete(key);
        this.lines.set(key, line);
      }
      return item;
    }
    return undefined;
  }
}

function newLine<Item>(): Line<Item> {
  const items = new Set<Item>();
  return { items, front: items.values() };
}
