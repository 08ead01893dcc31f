import sql, { raw, type Sql } from 'sql-template-tag';
import { NIL } from 'uuid';
import type { Queries } from '../../database/database.js';

/**
 * The tables in which a run can be large, each with the column that orders a run's rows and a value below any of them. A batch of
 * the largest rows must still fit in the statement timeout.
 */
const LOGS = [
  { table: 'pauses', key: 'sequence_index', type: 'integer', least: '-1', rows: 50 },
  { table: 'checkpoints', key: 'run_id', type: 'uuid', least: NIL, rows: 20 },
  { table: 'event_chunks', key: 'last_index', type: 'integer', least: '-1', rows: 500 },
  // Its entries below 0 stay for followers, until `purgeFormerAccess` takes them.
  { table: 'activity', key: 'sequence_index', type: 'integer', least: '-1', rows: 500 },
  { table: 'receipts', key: 'key_hash', type: 'bytea', least: '', rows: 500 },
  { table: 'webhook_retries', key: 'id', type: 'uuid', least: NIL, rows: 500 },
  { table: 'webhook_attempts', key: 'id', type: 'uuid', least: NIL, rows: 500 },
];

/** Removes what erased runs have left. Each batch goes on from the last, because a deleted row stays in its index for a while. */
export async function removeLogs(queries: Queries, runIds: string[]): Promise<void> {
  if (runIds.length === 0) return;
  for (const log of LOGS) {
    for (let ids = runIds.toSorted(), after = log.least; ;) {
      const [last] = await queries.rows<BatchEnd>(removeBatch(log, ids, after));
      // A row that another statement changed meanwhile has been passed over, and the same batch finds it again.
      if (last && last.removed < last.found) continue;
      if (!last || last.found < log.rows) break;
      [ids, after] = [ids.slice(last.place - 1), last.key];
    }
  }
  await queries.rows(sql`DELETE FROM runfeed.erasures WHERE run_id = ANY(${runIds}::uuid[])`);
}

interface BatchEnd {
  /** Of the last row's run among the ids, from 1. */
  place: number;
  key: string;
  found: number;
  removed: number;
}

/** `after` applies to the first of the runs. */
function removeBatch(log: (typeof LOGS)[number], runIds: string[], after: string): Sql {
  const [table, key, type] = [raw(`runfeed.${log.table}`), raw(log.key), raw(log.type)];
  return sql`
    WITH found AS (
      SELECT w.place, x.* FROM unnest(${runIds}::uuid[]) WITH ORDINALITY w (run_id, place), LATERAL (
        SELECT ctid AS address, ${key} AS own_key FROM ${table}
        WHERE run_id = w.run_id AND ${key} > (CASE w.place WHEN 1 THEN ${after}::text ELSE ${log.least}::text END)::${type}
        ORDER BY ${key} LIMIT (SELECT ${log.rows}::integer)
      ) x LIMIT ${log.rows}
    ), removed AS (
      DELETE FROM ${table} WHERE ctid = ANY(ARRAY(SELECT address FROM found)) RETURNING 1
    )
    SELECT place::integer, own_key::text AS key, (count(*) OVER ())::integer AS found, (SELECT count(*)::integer FROM removed) AS removed
    FROM found ORDER BY place DESC, own_key DESC LIMIT 1`;
}
