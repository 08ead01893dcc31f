import { LIMITS } from '../limits.js';
import type * as wire from '../wire.js';
import { integer, matching, type Rule } from './rules.js';
import { OptionalField } from './shape.js';

/** A place in a list that is ordered by a number (a time in milliseconds, or an index), then by id. */
export interface Keyset {
  position: number;
  id: string;
}

const KEYSET = /^(\d{1,13})_([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$/;

export function encodeKeyset({ position, id }: Keyset): string {
  return `${position}_${id}`;
}

export function decodeKeyset(cursor: string): Keyset {
  const [position, id = ''] = cursor.split('_');
  return { position: Number(position), id };
}

const cursor: Rule = {
  ...matching(KEYSET, 'the next_cursor of the page before'),
  schema: { type: 'string' },
};
export const pageLimit = integer(1, LIMITS.pageItems);

export class PageQuery implements wire.PageQuery {
  @OptionalField(cursor, { description: 'The `next_cursor` of the page before.' })
  cursor?: string;

  @OptionalField(pageLimit, { description: 'At most this many items; 100 by default.' })
  limit: number = LIMITS.defaultPageItems;
}
