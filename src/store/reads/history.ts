import sql from 'sql-template-tag';
import type { Queries } from '../../database/database.js';
import { tenantOrNull } from '../../database/tenant-sql.js';
import { RunNotFoundError } from '../../domain/errors.js';
import { LIMITS, MIB } from '../../domain/limits.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import type { LoggedEvent } from '../../events/rules/stored-events.js';
import { assertCursorReached } from '../../runs/rules/status.js';
import type { EventPage, EventsQuery } from '../../wire.js';
import type { EventRange, LogPage, RunHead } from '../results.js';
import { decodeChunk, type ChunkRow } from '../rows/event-chunk.js';

type LogRow = RunHead & (ChunkRow | { lines: null });

/** A stretch of a run's log, with its data still as text. */
export async function readLog(
  queries: Queries,
  tenant: TenantFilter,
  runId: string,
  range: EventRange,
): Promise<LogPage> {
  const { after, limit, maxBytes, types } = range;
  const upTo = types ? LIMITS.sequenceIndex : after + limit;
  // One chunk more than the limit, as the first may hold no wanted event after the cursor.
  const rows = await queries.rows<LogRow>(sql`
      SELECT * FROM runfeed.read_events(${runId}, ${tenantOrNull(tenant)}, ${after}, ${upTo}, ${types ?? null}, ${limit + 1}, ${maxBytes})`);
  if (!rows[0]) throw new RunNotFoundError();

  const isWanted = (event: LoggedEvent) =>
    event.sequence_index > after && (!types || types.includes(event.event_type));
  const events: LoggedEvent[] = [];
  for (const row of rows)
    if (row.lines !== null && events.length < limit) events.push(...decodeChunk(row).filter(isWanted));
  return { events: events.slice(0, limit), status: rows[0].status, lastIndex: rows[0].last_sequence_index };
}

export async function readHistory(
  queries: Queries,
  tenant: TenantFilter,
  runId: string,
  query: EventsQuery,
): Promise<EventPage<LoggedEvent>> {
  const { after_sequence_index: cursor = null, limit = LIMITS.defaultPageItems, event_type: types } = query;
  const range = { after: cursor ?? -1, limit, maxBytes: LIMITS.pageBytes, types };
  const { events, status, lastIndex } = await readLog(queries, tenant, runId, range);
  assertCursorReached(range.after, status, lastIndex);
  return { items: events, next_cursor: events.at(-1)?.sequence_index ?? cursor };
}

const NEWS = { chunksPerRun: 20, bytes: 2 * MIB };

export async function readNews(
  queries: Queries,
  cursors: { runId: string; after: number }[],
): Promise<(LoggedEvent[] | undefined)[]> {
  const rows = await queries.rows<{
    place: number;
    first_index: number;
    created_ms: number;
    lines: string | null;
  }>(sql`
    SELECT * FROM runfeed.read_news(${cursors.map(({ runId }) => runId)}, ${cursors.map(({ after }) => after)}, ${NEWS.chunksPerRun}, ${NEWS.bytes})`);
  const chunks = cursors.map((): typeof rows => []);
  for (const row of rows) chunks[row.place - 1]?.push(row);
  return chunks.map((ofRun) => {
    if (ofRun.length === NEWS.chunksPerRun || ofRun.at(-1)?.lines === null) return undefined;
    return ofRun.flatMap(({ first_index, created_ms, lines }) =>
      decodeChunk({ first_index, created_at: new Date(created_ms), lines: lines as string }),
    );
  });
}
