import sql from 'sql-template-tag';
import type { Queries } from '../../database/database.js';
import { DURABLE_COMMIT } from '../../database/durable-commit.js';
import { tenantOrNull } from '../../database/tenant-sql.js';
import { IdempotencyConflictError } from '../../domain/errors.js';
import type { EncodedEvent } from '../../events/rules/stored-events.js';
import type { Usage } from '../../wire.js';
import { encodeLine, packLines, toChunks, unpackLines } from '../rows/event-chunk.js';
import type { ReceiptKey } from './receipts.js';
import type { Target } from './run-transactions.js';

/** Joins chunks into one parameter, which spares escaping every quote in them for an array. */
const CHUNK_SEPARATOR = '\x1e';

/** One caller's events for a run. With none, it is a heartbeat. */
export interface Append extends Target {
  events: EncodedEvent[];
  /** For a numbered append, its `batchKey`. */
  batch?: string;
  /** Its request carries other runs' appends too, and their answers wait for this one. */
  isShared?: boolean;
}

/** Appends that go to one run together, in order. They have one tenant and one claim, and a numbered one goes alone. */
export type Group<Each extends Append = Append> = [Each, ...Each[]];

export interface Stored {
  firstIndex: number;
  cancelRequested: boolean;
  createdAt: string;
}

/** A claim's numbered append as the log keeps it: 31 bits of the claim, then the number. That makes a retry safe with no receipt. */
export function batchKey(claimId: string, batch: number): string {
  return String((BigInt(parseInt(claimId.slice(0, 8), 16) >>> 1) << 32n) + BigInt(batch));
}

/**
 * Appends to many runs in one statement, and so one commit. It leaves out, untouched, a run that is locked, not running,
 * outside its tenant or under another claim, and an append that is a retry or out of turn: one run never stalls or fails another.
 */
export async function appendGroups(queries: Queries, groups: Group[]): Promise<(Stored | undefined)[]> {
  type Span = { place: number; first: number; last: number };
  const chunks: (Span & { batch: string | undefined; types: string | undefined; lines: string })[] = [];
  const receipts: (Span & ReceiptKey)[] = [];
  const quiet: number[] = [];
  const usages: (Usage & { place: number })[] = [];

  groups.forEach((group, at) => {
    const [place, events] = [at + 1, [] as EncodedEvent[]];
    for (const { receipt, events: own } of group) {
      if (receipt)
        receipts.push({ place, first: events.length, last: events.length + own.length - 1, ...receipt });
      events.push(...own);
    }
    if (events.length === 0) quiet.push(place);
    for (const { usage } of events) if (usage) usages.push({ place, ...usage });
    for (const { offset, types, lines } of toChunks(events)) {
      const listed = lines.length > 1 ? [...new Set(types)].join(' ') : undefined;
      chunks.push({
        place,
        first: offset,
        last: offset + lines.length - 1,
        batch: group[0].batch,
        types: listed,
        lines: packLines(lines),
      });
    }
  });

  const runs = groups.map(([first]) => first);
  const tenants = runs.map(({ tenant }) => tenantOrNull(tenant));
  const hex = (field: 'keyHash' | 'requestHash' | 'spelledKeyHash') =>
    receipts.map((receipt) => receipt[field]?.toString('hex') ?? null);
  const [{ firsts, cancels, written_at }] = (await queries.rows(sql`
    SELECT to_json(firsts) AS firsts, to_json(cancels) AS cancels, written_at, ${DURABLE_COMMIT} FROM runfeed.append_events(
      ${column(runs, 'runId')}, ${tenants}, ${column(runs, 'claimId')}, ${column(runs, 'batch')}, ${quiet},
      ${column(chunks, 'place')}, ${column(chunks, 'first')}, ${column(chunks, 'last')}, ${column(chunks, 'batch')},
      ${chunks.map(({ types }) => types ?? null)}, ${chunks.map(({ lines }) => lines).join(CHUNK_SEPARATOR)},
      ${column(receipts, 'place')}, ${column(receipts, 'first')}, ${column(receipts, 'last')},
      ${hex('keyHash')}, ${hex('requestHash')}, ${hex('spelledKeyHash')},
      ${usages.length > 0 ? JSON.stringify(usages) : null}::text::json)`)) as [
    { firsts: number[]; cancels: boolean[]; written_at: Date },
  ];
  const createdAt = written_at.toISOString();
  return firsts.map((firstIndex, at) =>
    firstIndex < 0 ? undefined : { firstIndex, cancelRequested: cancels[at] === true, createdAt },
  );
}

/** For numbers and ids, which need none of the quoting that `pg` would give each. */
function column<Row>(rows: Row[], field: keyof Row): string {
  return `{${rows.map((row) => row[field] ?? 'NULL').join()}}`;
}

/** How far back a retry is looked for. A worker's own is always the last of its claim. */
const RECENT_CHUNKS = 10_000;

/** Where a numbered append was stored. Throws if its number was used for other events. */
export async function findBatch(
  queries: Queries,
  { runId, batch, events }: Append,
): Promise<[first: number, last: number] | undefined> {
  const chunks = await queries.rows<{ first_index: number; lines: string }>(sql`
    SELECT first_index, lines FROM (
      SELECT * FROM runfeed.event_chunks WHERE run_id = ${runId} ORDER BY last_index DESC LIMIT ${RECENT_CHUNKS}
    ) recent WHERE batch = ${batch}::text::bigint ORDER BY first_index`);
  if (!chunks[0]) return undefined;
  if (chunks.map(({ lines }) => unpackLines(lines)).join('\n') !== events.map(encodeLine).join('\n'))
    throw new IdempotencyConflictError(
      'This batch number was used for other events. Give new events the next number.',
    );
  return [chunks[0].first_index, chunks[0].first_index + events.length - 1];
}
