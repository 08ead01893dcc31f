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

/** How far past its cursor one request looks for events of some types. */
const MAX_SCANNED_EVENTS = 20_000;

/** `scannedTo` is the index up to which no wanted event is missing. */
async function scanLog(
  queries: Queries,
  tenant: TenantFilter,
  runId: string,
  { after, limit, maxBytes }: EventRange,
  types?: Set<string>,
): Promise<LogPage & { scannedTo: number }> {
  const upTo = after + (types ? MAX_SCANNED_EVENTS : limit);
  const typesAsKeys = types
    ? JSON.stringify(Object.fromEntries([...types].map((type) => [type, true])))
    : null;
  // One chunk more than the limit, as the first may hold no wanted event after the cursor.
  const rows = await queries.rows<LogRow>(sql`
      SELECT * FROM runfeed.read_events(${runId}, ${tenantOrNull(tenant)}, ${after}, ${upTo}, ${typesAsKeys}::text::jsonb, ${limit + 1}, ${maxBytes})`);
  if (!rows[0]) throw new RunNotFoundError();

  const isWanted = ({ sequence_index, event_type }: LoggedEvent) =>
    sequence_index > after && sequence_index <= upTo && (!types || types.has(event_type));
  const found: LoggedEvent[] = [];
  let bytes = 0;
  for (const row of rows) {
    if (row.lines === null || found.length >= limit) break;
    found.push(...decodeChunk(row).filter(isWanted));
    bytes += Buffer.byteLength(row.lines);
  }
  const events = found.slice(0, limit);
  const isFull = events.length === limit || bytes >= maxBytes;
  const scannedTo = isFull ? (events.at(-1)?.sequence_index ?? after) : upTo;
  return { events, status: rows[0].status, lastIndex: rows[0].last_sequence_index, scannedTo };
}

/** A stretch of a run's log, with its data still as text. */
export async function readLog(
  queries: Queries,
  tenant: TenantFilter,
  runId: string,
  range: EventRange,
): Promise<LogPage> {
  const { events, status, lastIndex } = await scanLog(queries, tenant, runId, range);
  return { events, status, lastIndex };
}

export async function readHistory(
  queries: Queries,
  tenant: TenantFilter,
  runId: string,
  query: EventsQuery,
): Promise<EventPage<LoggedEvent>> {
  const { after_sequence_index: cursor = null, limit = LIMITS.defaultPageItems, event_type } = query;
  const range = { after: cursor ?? -1, limit, maxBytes: LIMITS.pageBytes };
  const types = event_type && new Set(event_type);
  const { events, status, lastIndex, scannedTo } = await scanLog(queries, tenant, runId, range, types);
  assertCursorReached(range.after, status, lastIndex);
  const has_more = scannedTo < lastIndex;
  return {
    items: events,
    next_cursor: has_more ? scannedTo : (events.at(-1)?.sequence_index ?? cursor),
    has_more,
  };
}

const NEWS = { chunksPerRun: 20, bytes: 2 * MIB };

/** For each cursor, the events past it. Undefined for a run that has more than this shared read takes. */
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
