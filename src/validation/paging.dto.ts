import { LIMITS } from '../domain/limits.js';
import { IsIntBetween, matching, Optional } from './decorators.js';

export const PLAIN_CURSOR = /^\d{1,13}_[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
export const SEALED_CURSOR = /^[\w-]{88,104}$/;
export const EXPECTED_CURSOR = 'the next_cursor of the page before';

const IsCursor = matching(new RegExp(`${PLAIN_CURSOR.source}|${SEALED_CURSOR.source}`), EXPECTED_CURSOR, {});

export class PageQuery {
  @Optional({ description: 'The `next_cursor` of the page before.' })
  @IsCursor()
  cursor?: string;

  @Optional({ description: 'At most this many items; 100 by default.' })
  @IsIntBetween(1, LIMITS.pageItems)
  limit?: number;
}

/** A page of a list. Only a null `next_cursor` means the end: a page can be short, or empty. */
export interface Page<Item> {
  items: Item[];
  next_cursor: string | null;
}
