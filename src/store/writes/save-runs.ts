/** Writing snapshots back: the runs with their events, pauses, readers and receipts. */
import sql, { join } from 'sql-template-tag';
import type { Queries } from '../../database/database.js';
import { DURABLE_COMMIT } from '../../database/durable-commit.js';
import { membersOf } from '../../domain/reach.js';
import { entryKey } from '../../domain/subjects.js';
import type { Snapshot } from '../../runs/rules/snapshot.js';
import { isPaused } from '../../runs/rules/status.js';
import type { RunEntity, StoredRun } from '../../runs/run.entity.js';
import { encodeLine } from '../rows/event-chunk.js';
import { encodeContent, toPauseFields } from '../rows/pause-row.js';
import { sizeOf } from '../rows/run-row.js';
import type { Versioned } from './read-snapshots.js';
import type { ReceiptKey } from './receipts.js';

export interface Change {
  /** Undefined for a new run. */
  before: Versioned | undefined;
  after: Snapshot;
  /** For a new run, the columns that no snapshot has. */
  unread?: Partial<Record<keyof RunEntity, unknown>>;
  receipt?: { key: ReceiptKey; result: object };
}

/** The arguments of the function `save_runs`, in its order. */
const LISTS = [
  'newRuns',
  'versions',
  'changedRuns',
  'events',
  'newPauses',
  'changedPauses',
  'readers',
  'receipts',
] as const;

/** One run's rows as JSON text, separated by commas. */
export type EncodedChange = { runId: string; bytes: number } & Record<(typeof LISTS)[number], string>;

export const bytea = (bytes: Buffer | null | undefined) => bytes && `\\x${bytes.toString('hex')}`;

export function changesAccess({ before, after: { run } }: Change): boolean {
  return (['owner_id', 'shared_with', 'guests'] as const).some((field) => run[field] !== before?.run[field]);
}

export function encodeChange(change: Change): EncodedChange {
  const { before, after, unread, receipt } = change;
  const { run, pause, events } = after;
  const { id: run_id, tenant } = run;
  const row = { ...run, ...unread, size: sizeOf(run), seen_at: run.status_at };
  const isNewPause = pause && pause.pause_id !== before?.pause?.pause_id;
  const rows: Record<(typeof LISTS)[number], object[]> = {
    newRuns: before ? [] : [row],
    versions: before ? [versionRow(before, receipt?.key)] : [],
    changedRuns: before ? [row] : [],
    events: events.map((event) => ({
      run_id,
      tenant,
      index: event.sequence_index,
      type: event.event_type,
      at: event.created_at,
      line: encodeLine(event),
    })),
    newPauses: isNewPause
      ? [
          {
            ...toPauseFields(pause),
            content: encodeContent(pause),
            checkpoint: after.checkpoint,
          },
        ]
      : [],
    changedPauses: pause && !isNewPause && pause !== before?.pause ? [toPauseFields(pause)] : [],
    readers:
      changesAccess(change) || isPaused(run.status) !== isPaused(before?.run.status ?? 'running')
        ? readerRows(run)
        : [],
    receipts: receipt ? [receiptRow(run_id, receipt.key, receipt.result)] : [],
  };
  const encoded = { runId: run_id, bytes: 0 } as EncodedChange;
  for (const list of LISTS)
    encoded.bytes += (encoded[list] =
      rows[list].length > 0 ? JSON.stringify(rows[list]).slice(1, -1) : '').length;
  return encoded;
}

/** One statement, however many runs. Gives each one's new version, or nothing if it has changed or its request id is taken. */
export async function saveRuns(queries: Queries, changes: EncodedChange[]): Promise<(string | undefined)[]> {
  // Two changes of one run would both pass the check of its version, so the later one counts as having lost.
  const firsts = new Map<string, EncodedChange>();
  for (const change of changes) if (!firsts.has(change.runId)) firsts.set(change.runId, change);
  const sent = [...firsts.values()];
  const lists = LISTS.map((list) => {
    const rows = sent.flatMap((change) => change[list] || []);
    return sql`${rows.length > 0 ? `[${rows.join()}]` : null}::text::json`;
  });
  const [{ saved, new_version }] = (await queries.rows(
    sql`SELECT to_json(saved) AS saved, new_version, ${DURABLE_COMMIT} FROM runfeed.save_runs(${join(lists)})`,
  )) as [{ saved: string[]; new_version: string }];
  const ids = new Set(saved);
  return changes.map((change) =>
    ids.has(change.runId) && firsts.get(change.runId) === change ? new_version : undefined,
  );
}

function versionRow({ run, version }: Versioned, receipt: ReceiptKey | undefined): object {
  return {
    id: run.id,
    version,
    last_index: run.last_sequence_index,
    key: bytea(receipt?.keyHash),
    spelled_key: bytea(receipt?.spelledKeyHash),
  };
}

function receiptRow(
  run_id: string,
  { keyHash, requestHash, tenantWide }: ReceiptKey,
  result: object,
): object {
  return {
    run_id,
    key_hash: bytea(keyHash),
    request_hash: bytea(requestHash),
    tenant_wide: tenantWide,
    result: JSON.stringify(result),
  };
}

/** A reader's row also says since when the run has been paused, for their inbox. */
function readerRows(run: StoredRun): object[] {
  const members = new Set(membersOf(run).map(entryKey));
  return [...new Set([...members, ...run.guests])].map((reader) => ({
    run_id: run.id,
    reader,
    is_guest: !members.has(reader),
    tenant: run.tenant,
    created_at: run.created_at,
    paused_at: isPaused(run.status) ? run.status_at : null,
  }));
}
