import { applyDecorators } from '@nestjs/common';
import { LIMITS } from '../domain/limits.js';
import { IsIntBetween, matching, Optional } from './decorators.js';

export const PLAIN_CURSOR = /^\d{1,13}_[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
export const SEALED_CURSOR = /^[\w-]{88,104}$/;
export const EXPECTED_CURSOR = 'the next_cursor of the page before';

const IsCursor = matching(new RegExp(`${PLAIN_CURSOR.source}|${SEALED_CURSOR.source}`), EXPECTED_CURSOR, {});

/** For a query that has another base than `PageQuery`. */
export const IsPageCursor = () =>
  applyDecorators(IsCursor(), Optional({ description: 'The `next_cursor` of the page before.' }));
export const IsPageLimit = () =>
  applyDecorators(
    IsIntBetween(1, LIMITS.pageItems),
    Optional({ description: 'At most this many items; 100 by default.' }),
  );

export class PageQuery {
  @IsPageCursor() cursor?: string;
  @IsPageLimit() limit?: number;
}

/** A page of a list. Only a null `next_cursor` means the end: a page can be short, or empty. */
export interface Page<Item> {
  items: Item[];
  next_cursor: string | null;
}
