import sql, { empty } from 'sql-template-tag';
import type { Queries } from '../../database/database.js';
import type { EncodedEvent } from '../../domain/events.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import { toChunks } from '../rows/event-chunk.js';
import type { ReceiptKey } from './receipts.js';

/** Joins chunks into one parameter, which spares escaping every quote in them for an array. */
const CHUNK_SEPARATOR = '\x1e';

/** Requests that go to one run together, in order. */
export interface AppendGroup<
  Request extends { events: EncodedEvent[]; receipt?: ReceiptKey } = {
    events: EncodedEvent[];
    receipt?: ReceiptKey;
  },
> {
  runId: string;
  tenant: TenantFilter;
  requests: Request[];
}

export interface AppendedRow {
  id: string;
  first_index: number;
  cancel_requested: boolean;
  updated_at: Date;
}

/**
 * Appends to many runs in one statement, and so one commit. It leaves out, untouched, any run that is locked, not
 * running, outside its tenant, or holds a receipt for one of the keys: one run never stalls or fails another.
 */
export function appendGroups(queries: Queries, groups: AppendGroup[]): Promise<AppendedRow[]> {
  const chunks = groups.flatMap(({ runId, requests }) =>
    toChunks(requests.flatMap((request) => request.events)).map((chunk) => ({ runId, chunk })),
  );
  const counts: number[] = [];
  const receipts: (ReceiptKey & { runId: string; first: number; last: number })[] = [];
  for (const { runId, requests } of groups) {
    let count = 0;
    for (const { events, receipt } of requests) {
      if (receipt) receipts.push({ ...receipt, runId, first: count, last: count + events.length - 1 });
      count += events.length;
    }
    counts.push(count);
  }

  // A receipt that commits after this statement's snapshot is missed here, and caught by the primary key.
  const keyed =
    receipts.length === 0
      ? undefined
      : {
          source: sql`keyed AS (
      SELECT run_id, decode(key_hash, 'hex') AS key_hash, decode(request_hash, 'hex') AS request_hash, first_offset, last_offset
      FROM unnest(${receipts.map((each) => each.runId)}::uuid[], ${receipts.map((each) => each.keyHash.toString('hex'))}::text[],
        ${receipts.map((each) => each.requestHash.toString('hex'))}::text[], ${receipts.map((each) => each.first)}::integer[],
        ${receipts.map((each) => each.last)}::integer[]) k (run_id, key_hash, request_hash, first_offset, last_offset)
    ),`,
          isNew: sql`WHERE w.run_id NOT IN (SELECT run_id FROM keyed JOIN runfeed.receipts USING (run_id, key_hash))`,
          insert: sql`, receipted AS (
      INSERT INTO runfeed.receipts (run_id, key_hash, request_hash, tenant_wide, result)
      SELECT a.id, k.key_hash, k.request_hash, false, json_build_object('first_sequence_index', a.first_index + k.first_offset,
        'last_sequence_index', a.first_index + k.last_offset, 'cancel_requested', a.cancel_requested)::text
      FROM keyed k JOIN advanced a ON a.id = k.run_id
    )`,
        };

  return queries.rows(sql`
    WITH ${keyed?.source ?? empty} locked AS (
      SELECT r.id, w.events
      FROM unnest(${groups.map((group) => group.runId)}::uuid[], ${groups.map((group) => group.tenant)}::text[], ${counts}::integer[]) w (run_id, tenant, events),
      LATERAL (
        SELECT id FROM runfeed.runs WHERE id = w.run_id AND status = 'running' AND (w.tenant IS NULL OR tenant = w.tenant)
        FOR NO KEY UPDATE SKIP LOCKED
      ) r ${keyed?.isNew ?? empty}
    ), advanced AS (
      UPDATE runfeed.runs r SET last_sequence_index = r.last_sequence_index + l.events, updated_at = clock_timestamp(), seen_at = clock_timestamp()
      FROM locked l WHERE r.id = l.id
      RETURNING r.id, r.last_sequence_index - l.events + 1 AS first_index, r.cancel_requested, r.updated_at
    ), stored AS (
      INSERT INTO runfeed.event_chunks (run_id, first_index, last_index, created_at, event_types, lines)
      SELECT a.id, a.first_index + c.first_offset, a.first_index + c.last_offset, a.updated_at, string_to_array(c.types, ' '), c.lines
      FROM unnest(${chunks.map(({ runId }) => runId)}::uuid[], ${chunks.map(({ chunk }) => chunk.firstOffset)}::integer[],
        ${chunks.map(({ chunk }) => chunk.lastOffset)}::integer[], ${chunks.map(({ chunk }) => [...chunk.types].join(' '))}::text[],
        string_to_array(${chunks.map(({ chunk }) => chunk.lines.join('\n')).join(CHUNK_SEPARATOR)}::text, ${CHUNK_SEPARATOR}::text)
      ) c (run_id, first_offset, last_offset, types, lines) JOIN advanced a ON a.id = c.run_id
    ) ${keyed?.insert ?? empty}
    SELECT * FROM advanced`);
}
