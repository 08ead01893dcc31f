import type { Page } from 'runfeed/client';

export const PAGE_ITEMS = 50;

/** A filtered page of the API can be short before the end. This reads on until one is full, or `maxRead` items were looked at. */
export async function readFullPage<Item>(
  read: (query: { cursor: string | undefined; limit: number }) => Promise<Page<Item>>,
  cursor: string | undefined,
  { keeps = () => true, maxRead = Infinity }: { keeps?: (item: Item) => boolean; maxRead?: number } = {},
): Promise<Page<Item>> {
  const items: Item[] = [];
  let seen = 0;
  do {
    const page = await read({ cursor, limit: PAGE_ITEMS - items.length });
    items.push(...page.items.filter(keeps));
    seen += page.items.length;
    cursor = page.next_cursor ?? undefined;
  } while (cursor && items.length < PAGE_ITEMS && seen < maxRead);
  return { items, next_cursor: cursor ?? null };
}
