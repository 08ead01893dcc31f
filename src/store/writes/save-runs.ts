/** Writing snapshots back: the runs with their events, pauses, checkpoints, readers and receipts. */
import { isDeepStrictEqual } from 'node:util';
import sql, { join, type Sql } from 'sql-template-tag';
import type { Queries } from '../../database/database.js';
import { DURABLE_COMMIT } from '../../database/durable-commit.js';
import { isoTime } from '../../domain/iso-time.js';
import { membersOf } from '../../domain/reach.js';
import { entryKey } from '../../domain/subjects.js';
import type { Snapshot } from '../../runs/rules/snapshot.js';
import { isPaused } from '../../runs/rules/status.js';
import type { RunEntity, StoredRun } from '../../runs/run.entity.js';
import { encodeLine } from '../rows/event-chunk.js';
import { logFormerAccess } from '../rows/former-access.js';
import { encodeContent, toPauseFields } from '../rows/pause-row.js';
import { DELETED_PER_WRITTEN } from '../rows/run-batch.js';
import { ACCESS_COLUMNS, sizeOf } from '../rows/run-row.js';
import type { Versioned } from './read-snapshots.js';
import type { ReceiptKey } from './receipts.js';

export interface Change {
  /** Undefined for a new run. */
  before: Versioned | undefined;
  after: Snapshot;
  /** For a new run, the columns that no snapshot has. */
  unread?: Partial<Record<keyof RunEntity, unknown>>;
  receipt?: { key: ReceiptKey; result: object };
  /** If so, it renews the lease. */
  isByWorker?: boolean;
}

/** The arguments of the function `save_runs`, in its order. */
const LISTS = [
  'newRuns',
  'versions',
  'changedRuns',
  'events',
  'newPauses',
  'changedPauses',
  'newReaders',
  'changedReaders',
  'paused',
  'receipts',
  'checkpoints',
] as const;

export interface EncodedChange {
  runId: string;
  /** For each of `LISTS`, this run's rows as JSON text, separated by commas. */
  lists: string[];
  bytes: number;
  isLoggedAsChange: boolean;
}

export const bytea = (bytes: Buffer | null | undefined) => bytes && `\\x${bytes.toString('hex')}`;

export function changesAccess({ before, after: { run } }: Change): boolean {
  return (['owner_id', 'shared_with', 'guests', 'labels'] as const).some(
    (field) => run[field] !== before?.run[field],
  );
}

/** Whether `GET /live` gets an entry for the change itself. Guests who only join hear of the run by the event that names them. */
function isLoggedAsChange({ before, after: { run } }: Change): boolean {
  if (!before) return false;
  const { owner_id, shared_with, labels, guests } = before.run;
  return (
    owner_id !== run.owner_id ||
    !isDeepStrictEqual(shared_with, run.shared_with) ||
    !isDeepStrictEqual(labels, run.labels) ||
    (guests !== run.guests && !new Set(guests).isSubsetOf(new Set(run.guests)))
  );
}

function changesCheckpoint({ before, after }: Change): boolean {
  return (
    after.checkpoint !== before?.checkpoint ||
    after.run.checkpoint_size !== (before?.run.checkpoint_size ?? 0)
  );
}

/** About how many bytes a change writes besides its run and its pause. Dropping a checkpoint counts too. */
export function bulkOf(change: Change): number {
  const { before, after } = change;
  const checkpoints = changesCheckpoint(change)
    ? after.run.checkpoint_size + (before?.run.checkpoint_size ?? 0) / DELETED_PER_WRITTEN
    : 0;
  return after.events.reduce((sum, { json }) => sum + json.length, checkpoints);
}

/** The rows of each list that a change makes. */
function rowsOf(change: Change): Partial<Record<(typeof LISTS)[number], object[]>> {
  const { before, after, unread, receipt } = change;
  const { run, pause, events } = after;
  const { id: run_id, tenant } = run;
  const isNewPause = pause && pause.pause_id !== before?.pause?.pause_id;
  const replacesReaders = before && changesAccess(change);
  const movesInbox = before && isPaused(run.status) !== isPaused(before.run.status);
  return {
    newRuns: before ? undefined : [Object.assign(changingColumns(change), fixedColumns(run), unread)],
    versions: before && [versionRow(before, receipt?.key)],
    changedRuns: before && [changingColumns(change)],
    events: events.map((event) => ({
      run_id,
      tenant,
      index: event.sequence_index,
      type: event.event_type,
      at: event.created_at,
      line: encodeLine(event),
    })),
    newPauses: isNewPause
      ? [Object.assign(toPauseFields(pause), { content: encodeContent(pause) })]
      : undefined,
    changedPauses: pause && !isNewPause && pause !== before?.pause ? [toPauseFields(pause)] : undefined,
    newReaders: before ? undefined : readerRows(run),
    changedReaders: replacesReaders ? readerRows(run) : undefined,
    paused: movesInbox && !replacesReaders ? [{ run_id, paused_at: pausedAt(run) }] : undefined,
    receipts: receipt && [receiptRow(run_id, receipt.key, receipt.result)],
    checkpoints: changesCheckpoint(change) ? [{ run_id, checkpoint: after.checkpoint }] : undefined,
  };
}

export function encodeChange(change: Change): EncodedChange {
  const rows = rowsOf(change);
  const lists = LISTS.map((list) => (rows[list] ? JSON.stringify(rows[list]).slice(1, -1) : ''));
  const bytes = lists.reduce((sum, { length }) => sum + length, 0);
  return { runId: change.after.run.id, lists, bytes, isLoggedAsChange: isLoggedAsChange(change) };
}

/** One statement, however many runs. Gives each one's new version, or nothing if it has changed or its request id is taken. */
export async function saveRuns(queries: Queries, changes: EncodedChange[]): Promise<(string | undefined)[]> {
  // Two changes of one run would both pass the check of its version, so the later one counts as having lost.
  const firsts = new Map<string, EncodedChange>();
  for (const change of changes) firsts.getOrInsert(change.runId, change);
  const sent = [...firsts.values()];
  const lists = LISTS.map((_, at) => {
    const rows = sent.map((change) => change.lists[at]).filter(Boolean);
    return sql`${rows.length > 0 ? `[${rows.join()}]` : null}::text::json`;
  });
  const save = sql`SELECT to_json(saved) AS saved, new_version, ${DURABLE_COMMIT} FROM runfeed.save_runs(${join(lists)})`;
  const toLog = sent.filter((change) => change.isLoggedAsChange).map(({ runId }) => runId);
  const [{ saved, new_version }] = (await queries.rows(
    toLog.length > 0 ? loggingChanges(save, toLog) : save,
  )) as [{ saved: string[]; new_version: string }];
  const ids = new Set(saved);
  return changes.map((change) =>
    ids.has(change.runId) && firsts.get(change.runId) === change ? new_version : undefined,
  );
}

/** A statement does not see what a function in it writes, so `former` has the very rows that the function replaced. */
function loggingChanges(save: Sql, runIds: string[]): Sql {
  return sql`
    WITH result AS MATERIALIZED (${save}), former AS (
      SELECT ${ACCESS_COLUMNS}, size FROM runfeed.runs
      WHERE id = ANY(${runIds}::uuid[]) AND id::text IN (SELECT json_array_elements_text(saved) FROM result)
    ), ${logFormerAccess('changed')}
    SELECT saved, new_version FROM result`;
}

/** Those that `save_runs` updates. One that is left out is null there, and costs nothing to write and parse. */
function changingColumns({ before, after, isByWorker }: Change) {
  const { run, tools, now } = after;
  const statusAt = isoTime(run.status_at);
  return {
    id: run.id,
    status: run.status,
    status_at: statusAt,
    seen_at: isByWorker ? isoTime(now) : statusAt,
    updated_at: isoTime(run.updated_at),
    last_sequence_index: run.last_sequence_index,
    last_pause_id: run.last_pause_id ?? undefined,
    cancel_requested: run.cancel_requested,
    cancelled_by: run.cancelled_by ?? undefined,
    claim_id: run.claim_id ?? undefined,
    lease_s: run.lease_s ?? undefined,
    owner_id: run.owner_id,
    shared_with: run.shared_with,
    guests: run.guests,
    start_by: run.start_by ?? undefined,
    handed_on: run.handed_on,
    attempt: run.attempt,
    failure_reason: run.failure_reason ?? undefined,
    checkpoint_size: run.checkpoint_size,
    is_pause_checkpoint: run.is_pause_checkpoint,
    size: sizeOf(run),
    labels: run.labels === before?.run.labels ? undefined : run.labels,
    tools,
  } satisfies Partial<Record<keyof RunEntity, unknown>>;
}

type FixedColumn = Exclude<keyof StoredRun, keyof ReturnType<typeof changingColumns>>;

/** The others, which only a new run sets, or an append. */
function fixedColumns(run: StoredRun): Record<FixedColumn, unknown> {
  return {
    tenant: run.tenant,
    agent_name: run.agent_name,
    created_by: run.created_by,
    creator_aliases: run.creator_aliases,
    request_id: run.request_id ?? undefined,
    parent_run_id: run.parent_run_id ?? undefined,
    started_queued: run.started_queued,
    max_attempts: run.max_attempts,
    input_tokens: run.input_tokens,
    output_tokens: run.output_tokens,
    cost_usd: run.cost_usd,
    created_at: isoTime(run.created_at),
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
    // The column takes the object's JSON as its text.
    result,
  };
}

/** A reader's row also says since when the run has been paused, for their inbox. */
const pausedAt = (run: StoredRun) => (isPaused(run.status) ? isoTime(run.status_at) : null);

function readerRows(run: StoredRun): object[] {
  const members = new Set(membersOf(run).map(entryKey));
  const [created_at, paused_at] = [isoTime(run.created_at), pausedAt(run)];
  return [...new Set([...members, ...run.guests])].map((reader) => ({
    run_id: run.id,
    reader,
    is_guest: !members.has(reader),
    tenant: run.tenant,
    created_at,
    paused_at,
  }));
}
