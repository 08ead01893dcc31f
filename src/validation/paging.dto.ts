import { LIMITS } from '../domain/limits.js';
import { IsIntBetween, matching, Optional } from './decorators.js';

const IsCursor = matching(
  /^\d{1,13}_[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/,
  'the next_cursor of the page before',
  {},
);

export class PageQuery {
  @Optional({ description: 'The `next_cursor` of the page before.' })
  @IsCursor()
  cursor?: string;

  @Optional({ description: 'At most this many items; 100 by default.' })
  @IsIntBetween(1, LIMITS.pageItems)
  limit?: number;
}

/** A page of a list. Only a null `next_cursor` means the end: a page can be short. */
export interface Page<Item> {
  items: Item[];
  next_cursor: string | null;
}
