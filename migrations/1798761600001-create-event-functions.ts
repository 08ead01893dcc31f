import type { MigrationInterface, QueryRunner } from 'typeorm';

/**
 * Planning these two statements costs several times what running them does. A function keeps its plan, and unlike a
 * prepared statement works through a transaction pooler. The plan may be made while the tables are empty, so only
 * look-ups by primary key are left open to it.
 */
const PLANNED_ONCE = `LANGUAGE plpgsql
  SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off`;

export class CreateEventFunctions1798761600001 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    // Arrays with one prefix are the columns of one list. Offsets count from a run's first new event.
    await runner.query(`
      CREATE FUNCTION runfeed.append_events(
        run_ids uuid[], run_tenants text[], run_counts integer[],
        chunk_runs uuid[], chunk_firsts integer[], chunk_lasts integer[], chunk_types text[], chunk_lines text,
        receipt_runs uuid[], receipt_firsts integer[], receipt_lasts integer[], receipt_keys text[], receipt_requests text[]
      ) RETURNS TABLE (id uuid, first_index integer, cancel_requested boolean, updated_at timestamptz) ${PLANNED_ONCE} AS $$
      #variable_conflict use_column
      BEGIN RETURN QUERY
        WITH keyed AS (
          SELECT run_id, first_offset, last_offset, decode(key, 'hex') AS key_hash, decode(request, 'hex') AS request_hash
          FROM unnest(receipt_runs, receipt_firsts, receipt_lasts, receipt_keys, receipt_requests)
            k (run_id, first_offset, last_offset, key, request)
        ), repeated AS (
          -- A receipt that commits after this snapshot is missed here, and caught by the primary key.
          SELECT run_id FROM keyed k
          WHERE EXISTS (SELECT FROM runfeed.receipts x WHERE x.run_id = k.run_id AND x.key_hash = k.key_hash OFFSET 0)
        ), locked AS (
          SELECT r.id, w.events FROM unnest(run_ids, run_tenants, run_counts) w (run_id, tenant, events), LATERAL (
            SELECT id FROM runfeed.runs
            WHERE id = w.run_id AND (status = 'running' AND tenant = coalesce(w.tenant, tenant)) IS TRUE
            FOR NO KEY UPDATE SKIP LOCKED
          ) r
          WHERE w.run_id NOT IN (SELECT run_id FROM repeated)
        ), advanced AS (
          UPDATE runfeed.runs r
          SET last_sequence_index = r.last_sequence_index + l.events, updated_at = clock_timestamp(), seen_at = clock_timestamp()
          FROM locked l WHERE r.id = l.id AND r.id = ANY(run_ids)
          RETURNING r.id, r.last_sequence_index - l.events + 1 AS first_index, r.cancel_requested, r.updated_at
        ), stored AS (
          INSERT INTO runfeed.event_chunks (run_id, first_index, last_index, created_at, event_types, lines)
          SELECT a.id, a.first_index + c.first_offset, a.first_index + c.last_offset, a.updated_at, string_to_array(c.types, ' '), c.lines
          FROM unnest(chunk_runs, chunk_firsts, chunk_lasts, chunk_types, string_to_array(chunk_lines, chr(30)))
            c (run_id, first_offset, last_offset, types, lines)
          JOIN advanced a ON a.id = c.run_id
        ), receipted AS (
          INSERT INTO runfeed.receipts (run_id, key_hash, request_hash, tenant_wide, result)
          SELECT a.id, k.key_hash, k.request_hash, false, json_build_object(
            'first_sequence_index', a.first_index + k.first_offset,
            'last_sequence_index', a.first_index + k.last_offset,
            'cancel_requested', a.cancel_requested)::text
          FROM keyed k JOIN advanced a ON a.id = k.run_id
        )
        SELECT a.id, a.first_index, a.cancel_requested, a.updated_at::timestamptz FROM advanced a;
      END $$
    `);

    // One row for each chunk, or one with no chunk; none if there is no such run.
    await runner.query(`
      CREATE FUNCTION runfeed.read_events(
        of_run uuid, in_tenant text, after_index integer, up_to_index bigint, of_types text[], max_chunks integer, max_bytes integer
      ) RETURNS TABLE (status text, last_sequence_index integer, first_index integer, created_at timestamptz, lines text)
      STABLE ${PLANNED_ONCE} AS $$
      #variable_conflict use_column
      BEGIN RETURN QUERY
        SELECT r.status, r.last_sequence_index, c.first_index, c.created_at::timestamptz, c.lines
        FROM runfeed.runs r LEFT JOIN (
          SELECT first_index, created_at, lines,
            sum(octet_length(lines)) OVER (ORDER BY last_index ROWS UNBOUNDED PRECEDING) - octet_length(lines) AS bytes_before
          FROM runfeed.event_chunks
          WHERE run_id = of_run AND last_index > after_index AND first_index <= up_to_index
            -- A chunk has at most 1,000 events, which gives the index scan an end.
            AND last_index < up_to_index + 1000 AND (of_types IS NULL OR event_types && of_types)
          ORDER BY last_index LIMIT max_chunks
        ) c ON c.bytes_before < max_bytes
        WHERE r.id = of_run AND r.tenant = coalesce(in_tenant, r.tenant)
        ORDER BY c.first_index;
      END $$
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP FUNCTION runfeed.append_events, runfeed.read_events');
  }
}
