import type { Page } from 'runfeed/client';

export const PAGE_ITEMS = 50;

interface Options<Item> {
  size?: number;
  keeps?: (item: Item) => boolean;
  maxRead?: number;
}

/** A page of the API can be short before the end. This reads on until it has `size` items, or has looked at `maxRead`. */
export async function readFullPage<Item>(
  read: (query: { cursor: string | undefined; limit: number }) => Promise<Page<Item>>,
  cursor: string | undefined,
  { size = PAGE_ITEMS, keeps = () => true, maxRead = Infinity }: Options<Item> = {},
): Promise<Page<Item>> {
  const items: Item[] = [];
  let seen = 0;
  do {
    const page = await read({ cursor, limit: Math.min(PAGE_ITEMS, size - items.length) });
    items.push(...page.items.filter(keeps));
    seen += page.items.length;
    cursor = page.next_cursor ?? undefined;
  } while (cursor && items.length < size && seen < maxRead);
  return { items, next_cursor: cursor ?? null };
}
