import sql, { raw, type Sql } from 'sql-template-tag';
import { LIMITS } from '../domain/limits.js';
import { refusal } from '../validation/check.js';
import { EXPECTED_CURSOR, PLAIN_CURSOR, type Page, type PageQuery } from '../validation/paging.dto.js';

/** A rule that SQL cannot express may pass over many rows. One request reads no more than this many batches for it. */
const MAX_BATCHES = 10;
/** A page that holds this much does not wait for another turn at the database. */
const MAX_WAITING_BYTES = 128 * 1024;

/** A place in a list that is ordered by a number (a time in milliseconds, or an index), then by id. */
export interface Keyset {
  position: number;
  id: string;
}

function encodeKeyset({ position, id }: Keyset): string {
  return `${position}_${id}`;
}

function decodeKeyset(cursor: string): Keyset {
  if (!PLAIN_CURSOR.test(cursor)) throw refusal('cursor', EXPECTED_CURSOR);
  const [position, id = ''] = cursor.split('_');
  return { position: Number(position), id };
}

/** The rows after a keyset whose position is a time. */
export function pastKeyset(
  after: Keyset | undefined,
  time: string,
  id: string,
  direction: 'ASC' | 'DESC',
): Sql | undefined {
  const beyond = raw(direction === 'ASC' ? '>' : '<');
  return (
    after &&
    sql`(${raw(time)}, ${raw(id)}) ${beyond} (${new Date(after.position)}::timestamptz, ${after.id}::uuid)`
  );
}

export interface Measured {
  bytes: number;
  /** Whether the query selected a row after this one, even if that was cut. */
  has_next: boolean;
}

/** Keeps the rows of a query, which has a `bytes` column, until they fill a page. Large values that are cut are never fetched. */
export function cutByBytes(query: Sql, order: string, maxBytes = LIMITS.pageBytes): Sql {
  return sql`
    SELECT * FROM (
      SELECT *, sum(bytes) OVER so_far - bytes AS bytes_before, lead(true, 1, false) OVER so_far AS has_next
      FROM (${query}) selection WINDOW so_far AS (ORDER BY ${raw(order)} ROWS UNBOUNDED PRECEDING)
    ) measured
    WHERE bytes_before < ${maxBytes} ORDER BY ${raw(order)}`;
}

export interface Listing<Row, Item> {
  /** At most `limit` rows after the keyset, through `cutByBytes`. */
  fetch: (after: Keyset | undefined, limit: number) => Promise<(Row & Measured)[]>;
  keysetOf: (row: Row) => Keyset;
  /** What a row counts for besides its bytes. */
  extraWeight?: (row: Row) => number;
  /** Whether the query gave up looking at this row. The page ends with it, however short. */
  endsScan?: (row: Row) => boolean;
  /** Undefined leaves the row out. */
  toItem: (row: Row) => Item | undefined | Promise<Item | undefined>;
}

export async function readPage<Row, Item>(
  { cursor, limit = LIMITS.defaultPageItems }: PageQuery,
  listing: Listing<Row, Item>,
): Promise<Page<Item>> {
  let after = cursor === undefined ? undefined : decodeKeyset(cursor);
  const items: Item[] = [];
  let bytes = 0;
  for (let batch = 0; batch < MAX_BATCHES; batch++) {
    // One row more than is needed tells whether anything follows.
    const wanted = (batch === 0 ? limit : Math.max(limit, LIMITS.defaultPageItems)) + 1;
    const rows = await listing.fetch(after, wanted);
    for (const row of rows) {
      if (after && (items.length === limit || bytes >= LIMITS.pageBytes))
        return { items, next_cursor: encodeKeyset(after) };
      const item = await listing.toItem(row);
      after = listing.keysetOf(row);
      if (item !== undefined) {
        items.push(item);
        bytes += row.bytes + (listing.extraWeight?.(row) ?? 0);
      }
      if (listing.endsScan?.(row)) return { items, next_cursor: encodeKeyset(after) };
    }
    if (rows.length < wanted && !rows.at(-1)?.has_next) return { items, next_cursor: null };
    if (items.length === limit || bytes >= MAX_WAITING_BYTES) break;
  }
  return { items, next_cursor: after ? encodeKeyset(after) : null };
}
