/** Writing snapshots back: the runs with their events, pauses and readers. */
import sql, { join, raw, type Sql } from 'sql-template-tag';
import type { Session } from '../../database/database.js';
import { stringifyJson } from '../../domain/json.js';
import { membersOf } from '../../domain/reach.js';
import { entryKey } from '../../domain/subjects.js';
import { PauseEntity } from '../../pauses/pause.entity.js';
import type { Snapshot } from '../../runs/rules/snapshot.js';
import { isPaused } from '../../runs/rules/status.js';
import type { StoredRun } from '../../runs/run.entity.js';
import { encodeLine } from '../rows/event-chunk.js';
import { encodeContent, toPauseFields } from '../rows/pause-row.js';
import { sizeOf } from '../rows/run-row.js';

export interface Change {
  /** Undefined for a run that has just been inserted. */
  before: Snapshot | undefined;
  after: Snapshot;
}

const RUN_FIELDS = [
  'status',
  'status_at',
  'updated_at',
  'last_sequence_index',
  'last_pause_id',
  'cancel_requested',
  'cancelled_by',
  'claim_id',
  'lease_s',
  'owner_id',
  'shared_with',
  'guests',
  'size',
] satisfies (keyof StoredRun)[];

const assignments = (fields: string[]) => raw(fields.map((field) => `${field} = c.${field}`).join(', '));
const rowsOf = (table: string, rows: object[]) =>
  sql`json_populate_recordset(NULL::${raw(`runfeed.${table}`)}, ${JSON.stringify(rows)}::text::json)`;

export function changesAccess({ before, after: { run } }: Change): boolean {
  return (['owner_id', 'shared_with', 'guests'] as const).some((field) => run[field] !== before?.run[field]);
}

/** However many runs changed, this is one statement, and one more for each pause that was opened. */
export async function saveRuns(session: Session, all: Change[]): Promise<void> {
  const changes = all.filter(({ before, after }) => before !== after);
  if (changes.length === 0) return;
  for (const { before, after } of changes) {
    if (!after.pause || before?.pause) continue;
    const [content, checkpoint] = [encodeContent(after.pause), stringifyJson(after.checkpoint ?? null)];
    await session.manager.insert(PauseEntity, { ...toPauseFields(after.pause), content, checkpoint });
  }
  const parts = [...logEvents(changes), ...updatePauses(changes), ...replaceReaders(changes)];
  const runs = changes.map(({ after: { run } }) => ({ ...run, size: sizeOf(run) }));
  await session.rows(sql`
    WITH ${join([sql`c AS (SELECT * FROM ${rowsOf('runs', runs)})`, ...parts])}
    UPDATE runfeed.runs r SET ${assignments(RUN_FIELDS)}, seen_at = greatest(r.seen_at, c.status_at),
      start_key = CASE WHEN c.claim_id = r.claim_id THEN r.start_key END
    FROM c WHERE r.id = c.id AND r.id = ANY(${runs.map((run) => run.id)}::uuid[])`);
}

function logEvents(changes: Change[]): Sql[] {
  const events = changes.flatMap(({ after }) =>
    after.events.map((event) => ({ runId: after.run.id, event })),
  );
  if (events.length === 0) return [];
  return [
    sql`event AS (
      SELECT e.*, c.tenant, c.updated_at FROM unnest(
        ${events.map(({ runId }) => runId)}::uuid[], ${events.map(({ event }) => event.sequence_index)}::integer[],
        ${events.map(({ event }) => event.event_type)}::text[], ${events.map(({ event }) => encodeLine(event))}::text[]
      ) WITH ORDINALITY e (run_id, index, type, line, place) JOIN c ON c.id = e.run_id
    )`,
    sql`logged AS (
      INSERT INTO runfeed.event_chunks (run_id, first_index, last_index, created_at, event_types, lines)
      SELECT run_id, index, index, updated_at, ARRAY[type], line FROM event
    )`,
    sql`announced AS (
      INSERT INTO runfeed.activity (run_id, sequence_index, tenant, event_type)
      SELECT run_id, index, tenant, type FROM event ORDER BY place
    )`,
  ];
}

function updatePauses(changes: Change[]): Sql[] {
  const pauses = changes.flatMap(({ before, after: { pause } }) =>
    pause && before?.pause && pause !== before.pause ? [toPauseFields(pause)] : [],
  );
  if (!pauses[0]) return [];
  return [
    sql`pause AS (
      UPDATE runfeed.pauses p SET ${assignments(Object.keys(pauses[0]).filter((field) => field !== 'id'))}
      FROM ${rowsOf('pauses', pauses)} c WHERE p.id = c.id AND p.id = ANY(${pauses.map(({ id }) => id as string)}::uuid[])
    )`,
  ];
}

/** A reader's row also says since when the run has been paused, for their inbox. */
function replaceReaders(changes: Change[]): Sql[] {
  const runs = changes
    .filter((change) => changesAccess(change) || (change.before?.pause ?? change.after.pause))
    .map(({ after }) => after.run);
  if (runs.length === 0) return [];
  return [
    sql`reader AS (SELECT * FROM ${rowsOf('run_readers', runs.flatMap(readerRows))})`,
    sql`removed AS (
      DELETE FROM runfeed.run_readers
      WHERE run_id = ANY(${runs.map((run) => run.id)}::uuid[]) AND (run_id, reader) NOT IN (SELECT run_id, reader FROM reader)
    )`,
    sql`kept AS (
      INSERT INTO runfeed.run_readers SELECT * FROM reader
      ON CONFLICT (run_id, reader) DO UPDATE SET paused_at = excluded.paused_at, is_guest = excluded.is_guest
    )`,
  ];
}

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
