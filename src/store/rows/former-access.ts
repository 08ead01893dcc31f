/**
 * A change of a run's access or labels, and its erasure, are no events of the run. Each gets an entry in the activity log all the
 * same, beside what decided who reached the run until then.
 */
import sql, { raw, type Sql } from 'sql-template-tag';
import type { Queries } from '../../database/database.js';

/** Long enough for a follower to resume after an outage, and short because it holds names and labels of erased runs. */
const KEPT_HOURS = 24;
/** As for the largest rows of an erased run, a batch must fit in the statement timeout. */
const PURGED_ROWS = 500;

/** Of an entry `a` in the activity log. The others count down from -1, where no event is. */
export const IS_EVENT = raw('a.sequence_index >= 0');

const INDEXES = {
  // An erasure may wait for the run's lock, and then cannot see which index was taken meanwhile.
  erased: sql`-1`,
  changed: sql`(SELECT least(min(sequence_index), -1) - 1 FROM runfeed.former_access WHERE run_id = former.id)`,
};

/** Two clauses for a WITH whose `former` has the `ACCESS_COLUMNS` and the size of locked runs, as they were. */
export function logFormerAccess(cause: keyof typeof INDEXES): Sql {
  return sql`
    kept AS (
      INSERT INTO runfeed.former_access (run_id, sequence_index, access, size, ended_at)
      SELECT id, ${INDEXES[cause]}, to_jsonb(former) - 'size', size, now() FROM former
      RETURNING run_id, sequence_index, access ->> 'tenant' AS tenant
    ), logged AS (
      INSERT INTO runfeed.activity (run_id, sequence_index, tenant, event_type)
      SELECT run_id, sequence_index, tenant, ${cause} FROM kept
    )`;
}

/** Deletes one batch of those that have had their time, with their entries. Returns whether there may be more. */
export async function purgeFormerAccess(queries: Queries): Promise<boolean> {
  const [{ count }] = (await queries.rows(sql`
    WITH purged AS (
      DELETE FROM runfeed.former_access WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM runfeed.former_access WHERE ended_at < now() - make_interval(hours => ${KEPT_HOURS})
        ORDER BY ended_at LIMIT ${PURGED_ROWS} FOR UPDATE SKIP LOCKED))
      RETURNING run_id, sequence_index
    ), unlogged AS (
      DELETE FROM runfeed.activity a USING purged p WHERE a.run_id = p.run_id AND a.sequence_index = p.sequence_index
    )
    SELECT count(*)::integer FROM purged`)) as [{ count: number }];
  return count === PURGED_ROWS;
}
