/** Idempotency: a write that carries a key leaves a receipt, and its retry gets the receipt's result. */
import { hash } from 'node:crypto';
import sql from 'sql-template-tag';
import type { Queries } from '../../database/database.js';
import { IdempotencyConflictError } from '../../domain/errors.js';
import { isJsonObject, stringifyJson } from '../../domain/json.js';

export interface ReceiptKey {
  keyHash: Buffer;
  /** Storage format 1 hashed an e-mail address as it was spelled. This is that hash, where it is another. */
  spelledKeyHash?: Buffer;
  requestHash: Buffer;
  tenantWide: boolean;
}

export function hashText(text: string): Buffer {
  // By way of hex, because a digest as bytes gets memory of its own, which takes longer than the hashing.
  return Buffer.from(hash('sha256', text).slice(0, 32), 'hex');
}

/** The same for the same value, whatever the order of its keys. */
export function hashValue(value: unknown): Buffer {
  return hashText(stringifyJson(withSortedKeys(value)));
}

function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.keys(value)
      .sort()
      .map((key) => [key, withSortedKeys(value[key])]),
  );
}

/** Throws if the key was used for another request. Call it with the run locked, or it can miss a receipt in flight. */
export async function findReceipt<Result>(
  queries: Queries,
  runId: string | undefined,
  key: ReceiptKey | undefined,
): Promise<Result | undefined> {
  if (!key) return undefined;
  const [receipt] = await queries.rows<{ request_hash: Uint8Array; result: string }>(sql`
    SELECT request_hash, result FROM runfeed.receipts
    WHERE key_hash IN (${key.keyHash}, ${key.spelledKeyHash ?? key.keyHash}) AND ${key.tenantWide ? sql`tenant_wide` : sql`run_id = ${runId}`}
    ORDER BY key_hash = ${key.keyHash}`);
  if (receipt && !key.requestHash.equals(receipt.request_hash)) throw new IdempotencyConflictError();
  return receipt && (JSON.parse(receipt.result) as Result);
}

/** Which of these keys, each for a whole tenant scope, have left a receipt. */
export async function findRetries(queries: Queries, keys: (ReceiptKey | undefined)[]): Promise<boolean[]> {
  const hashes = keys.map((key) =>
    [key?.keyHash, key?.spelledKeyHash].flatMap((hash) => hash?.toString('hex') ?? []),
  );
  if (!keys.some(Boolean)) return [];
  const rows = await queries.rows<{ hash: string }>(sql`
    SELECT hash FROM unnest(${hashes.flat()}::text[]) hash
    WHERE EXISTS (SELECT FROM runfeed.receipts WHERE tenant_wide AND key_hash = decode(hash, 'hex') OFFSET 0)`);
  const found = new Set(rows.map(({ hash }) => hash));
  return hashes.map((ofKey) => ofKey.some((hash) => found.has(hash)));
}
