/** Positions count every tenant's activity, so a cursor hides its position. It is also no use with another database. */
import { createCipheriv, createDecipheriv } from 'node:crypto';
import { refusal } from '../validation/check.js';

/** One block: the position, then zeros that show whether it was ours. */
const CIPHER = 'aes-128-ecb';

export const ACTIVITY_CURSOR = /^[\w-]{22}$/;
const EXPECTED_CURSOR = 'an id that this feed sent';

export function checkedCursor(cursor: unknown, name: string): string {
  if (typeof cursor !== 'string' || !ACTIVITY_CURSOR.test(cursor)) throw refusal(name, EXPECTED_CURSOR);
  return cursor;
}

const keyOf = (cursorKey: string) => Buffer.from(cursorKey.replaceAll('-', ''), 'hex');

export function cursorEncoder(cursorKey: string): (position: number) => string {
  const cipher = createCipheriv(CIPHER, keyOf(cursorKey), null).setAutoPadding(false);
  return (position) => {
    const block = Buffer.alloc(16);
    block.writeBigUInt64BE(BigInt(position));
    return cipher.update(block).toString('base64url');
  };
}

export function decodeCursor(cursorKey: string, cursor: string): number {
  const block = createDecipheriv(CIPHER, keyOf(cursorKey), null)
    .setAutoPadding(false)
    .update(Buffer.from(cursor, 'base64url'));
  if (block.readBigUInt64BE(8) !== 0n) throw refusal('Last-Event-ID', EXPECTED_CURSOR);
  return Number(block.readBigUInt64BE());
}
