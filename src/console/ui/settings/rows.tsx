import type { ComponentChildren } from 'preact';
import type { Page } from 'runfeed/client';
import { links } from '../model/route.js';
import { useOwned, useSession } from '../parts/hooks.js';
import { Loading, Problem } from '../parts/states.js';
import { Text } from '../parts/text.js';
import { PAGE_ITEMS } from '../state/full-page.js';
import { Listing } from '../state/listing.js';

type Read<Item> = (
  query: { cursor?: string; limit: number },
  options: { signal: AbortSignal },
) => Promise<Page<Item>>;

/** The page at a cursor, which is read again after each change. */
export function useListing<Item>(
  read: Read<Item>,
  cursor: string | null,
  { keepsFresh = false } = {},
): Listing<Item> {
  const { api, settings } = useSession();
  return useOwned(
    (lifetime) => {
      const query = { cursor: cursor ?? undefined, limit: PAGE_ITEMS };
      const listing = new Listing(api, (signal) => read(query, { signal }), lifetime);
      lifetime.addEventListener(
        'abort',
        settings.revision.subscribe(() => void listing.load()),
      );
      if (keepsFresh) listing.keepFresh();
      return listing;
    },
    [cursor],
  );
}

/** The screen's address with some parameters replaced. An empty one is left out. */
export function settingsLink(query: URLSearchParams, change: Record<string, string>): string {
  return links.settings({ ...Object.fromEntries(query), ...change });
}

interface Props<Item> {
  label: string;
  listing: Listing<Item>;
  query: URLSearchParams;
  /** The parameter of the address that holds this list's cursor. */
  cursorName: string;
  empty: ComponentChildren;
  /** Gives an `li` with a key. */
  row: (item: Item) => ComponentChildren;
}

export function Rows<Item>({ label, listing, query, cursorName, empty, row }: Props<Item>) {
  const [page, problem] = [listing.page.value, listing.problem.value];
  const [isFirst, next] = [!query.has(cursorName), page?.next_cursor];
  return (
    <>
      <Problem message={problem} retry={() => listing.load()} />
      {!page && !problem && <Loading>Loading…</Loading>}
      {page?.items.length === 0 && isFirst && !next && empty}
      {!!page?.items.length && (
        <ul class="card settings-rows" aria-label={label}>
          {page.items.map(row)}
        </ul>
      )}
      {(next || !isFirst) && (
        <nav class="settings-buttons" aria-label={`Pages of ${label}`}>
          {!isFirst && (
            <a class="button" href={settingsLink(query, { [cursorName]: '' })}>
              Newest
            </a>
          )}
          {next && (
            <a class="button" href={settingsLink(query, { [cursorName]: next })}>
              Older
            </a>
          )}
        </nav>
      )}
    </>
  );
}

/** Scopes, groups or event types. */
export function Chips({ names }: { names: readonly string[] }) {
  return (
    <span class="settings-chips">
      {names.map((name) => (
        <code>
          <Text>{name}</Text>
        </code>
      ))}
    </span>
  );
}
