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

export interface EncodedChange {
  runId: string;
  /** For each of `LISTS`, this run's rows as JSON text, separated by commas. */
  lists: string[];
  bytes: number;
}

export const bytea = (bytes: Buffer | null | undefined) => bytes && `\\x${bytes.toString('hex')}`;

export function changesAccess({ before, after: { run } }: Change): boolean {
  return (['owner_id', 'shared_with', 'guests'] as const).some((field) => run[field] !== before?.run[field]);
}

/** The rows of each list that a change makes. */
function rowsOf(change: Change): Partial<Record<(typeof LISTS)[number], object[]>> {
  const { before, after, unread, receipt } = change;
  const { run, pause, checkpoint, events } = after;
  const { id: run_id, tenant } = run;
  const isNewPause = pause && pause.pause_id !== before?.pause?.pause_id;
  const movesReaders =
    changesAccess(change) || isPaused(run.status) !== isPaused(before?.run.status ?? 'running');
  return {
    newRuns: before ? undefined : [Object.assign({}, run, unread, changingColumns(run))],
    versions: before && [versionRow(before, receipt?.key)],
    changedRuns: before && [changingColumns(run)],
    events: events.map((event) => ({
      run_id,
      tenant,
      index: event.sequence_index,
      type: event.event_type,
      at: event.created_at,
      line: encodeLine(event),
    })),
    newPauses: isNewPause
      ? [Object.assign(toPauseFields(pause), { content: encodeContent(pause), checkpoint })]
      : undefined,
    changedPauses: pause && !isNewPause && pause !== before?.pause ? [toPauseFields(pause)] : undefined,
    readers: movesReaders ? readerRows(run) : undefined,
    receipts: receipt && [receiptRow(run_id, receipt.key, receipt.result)],
  };
}

export function encodeChange(change: Change): EncodedChange {
  const rows = rowsOf(change);
  const lists = LISTS.map((list) => (rows[list] ? JSON.stringify(rows[list]).slice(1, -1) : ''));
  return { runId: change.after.run.id, lists, bytes: lists.reduce((sum, { length }) => sum + length, 0) };
}

/** One statement, however many runs. Gives each one's new version, or nothing if it has changed or its request id is taken. */
export async function saveRuns(queries: Queries, changes: EncodedChange[]): Promise<(string | undefined)[]> {
  // Two changes of one run would both pass the check of its version, so the later one counts as having lost.
  const firsts = new Map<string, EncodedChange>();
  for (const change of changes) if (!firsts.has(change.runId)) firsts.set(change.runId, change);
  const sent = [...firsts.values()];
  const lists = LISTS.map((_, at) => {
    const rows = sent.map((change) => change.lists[at]).filter(Boolean);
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

/** Those that `save_runs` updates. */
function changingColumns(run: StoredRun): Partial<Record<keyof RunEntity, unknown>> {
  const statusAt = run.status_at.toISOString();
  return {
    id: run.id,
    status: run.status,
    status_at: statusAt,
    seen_at: statusAt,
    updated_at: run.updated_at.toISOString(),
    last_sequence_index: run.last_sequence_index,
    last_pause_id: run.last_pause_id,
    cancel_requested: run.cancel_requested,
    cancelled_by: run.cancelled_by,
    claim_id: run.claim_id,
    lease_s: run.lease_s,
    owner_id: run.owner_id,
    shared_with: run.shared_with,
    guests: run.guests,
    size: sizeOf(run),
  };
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
  const [created_at, paused_at] = [
    run.created_at.toISOString(),
    isPaused(run.status) ? run.status_at.toISOString() : null,
  ];
  return [...new Set([...members, ...run.guests])].map((reader) => ({
    run_id: run.id,
    reader,
    is_guest: !members.has(reader),
    tenant: run.tenant,
    created_at,
    paused_at,
  }));
}
