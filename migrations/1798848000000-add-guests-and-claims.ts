import type { MigrationInterface, QueryRunner } from 'typeorm';

/** Guests, claim ids, who asked for a cancel, and e-mail addresses that match in any letter case. */
export class AddGuestsAndClaims1798848000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE runfeed.runs
        ADD guests text[] NOT NULL DEFAULT '{}',
        ADD creator_aliases text[] NOT NULL DEFAULT '{}',
        ADD claim_id uuid,
        ADD start_key bytea,
        ADD cancelled_by text;
      ALTER TABLE runfeed.run_readers ADD is_guest boolean NOT NULL DEFAULT false;
      ALTER TABLE runfeed.pauses ADD excluded text[] NOT NULL DEFAULT '{}';

      UPDATE runfeed.runs r SET claim_id = gen_random_uuid(), cancelled_by = CASE WHEN cancel_requested THEN (
        SELECT split_part(lines, chr(9), 3)::json ->> 'requested_by' FROM runfeed.event_chunks
        WHERE run_id = r.id AND event_types = '{run.cancel_requested}' LIMIT 1
      ) END WHERE status = 'running';
    `);
    await foldAddresses(runner);
    await fenceAppends(runner);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Guests and claims cannot be taken back. Restore a backup instead.'));
  }
}

async function foldAddresses(runner: QueryRunner): Promise<void> {
  await runner.query(`
    CREATE FUNCTION runfeed.subject_key(subject text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN subject ~ '^[^@ ]+@[^@ ]+[.][^@ ]+$' THEN lower(subject COLLATE "C") COLLATE "default" ELSE subject END;

    DROP INDEX runfeed.runs_by_owner;
    CREATE INDEX runs_by_owner ON runfeed.runs (runfeed.subject_key(owner_id), tenant, created_at, id);

    WITH spelled AS (
      DELETE FROM runfeed.run_readers
      WHERE reader LIKE 'user:%@%' AND runfeed.subject_key(substr(reader, 6)) <> substr(reader, 6) RETURNING *
    )
    INSERT INTO runfeed.run_readers (run_id, reader, tenant, created_at, paused_at)
    SELECT run_id, 'user:' || runfeed.subject_key(substr(reader, 6)), tenant, created_at, paused_at FROM spelled
    ON CONFLICT DO NOTHING;

    -- Where two spellings of an address each used a request id, one run takes the new key and the other keeps its own.
    WITH rekeyed AS (
      SELECT DISTINCT ON (2) id, substring(sha256(convert_to(
        format('[%s,%s,%s]', to_json(tenant), to_json(runfeed.subject_key(created_by)), to_json(request_id)), 'UTF8')) FOR 16) AS key
      FROM runfeed.runs WHERE request_key IS NOT NULL AND runfeed.subject_key(created_by) <> created_by ORDER BY 2, id
    )
    UPDATE runfeed.runs r SET request_key = k.key FROM rekeyed k
    WHERE r.id = k.id AND NOT EXISTS (SELECT FROM runfeed.runs WHERE request_key = k.key);

    ANALYZE runfeed.runs;
  `);
}

/** As before, but it leaves out a run whose claim is not the one given, and also looks for a receipt under a second key. */
async function fenceAppends(runner: QueryRunner): Promise<void> {
  await runner.query(`
    DROP FUNCTION runfeed.append_events;
    CREATE FUNCTION runfeed.append_events(
      run_ids uuid[], run_tenants text[], run_counts integer[],
      chunk_runs uuid[], chunk_firsts integer[], chunk_lasts integer[], chunk_types text[], chunk_lines text,
      receipt_runs uuid[], receipt_firsts integer[], receipt_lasts integer[], receipt_keys text[], receipt_requests text[],
      receipt_spelled_keys text[] DEFAULT NULL, run_claims uuid[] DEFAULT NULL
    ) RETURNS TABLE (id uuid, first_index integer, cancel_requested boolean, updated_at timestamptz) LANGUAGE plpgsql
    SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off AS $$
    #variable_conflict use_column
    BEGIN RETURN QUERY
      WITH keyed AS (
        SELECT run_id, first_offset, last_offset, decode(key, 'hex') AS key_hash, decode(request, 'hex') AS request_hash,
          decode(spelled_key, 'hex') AS spelled_key_hash
        FROM unnest(receipt_runs, receipt_firsts, receipt_lasts, receipt_keys, receipt_requests, receipt_spelled_keys)
          k (run_id, first_offset, last_offset, key, request, spelled_key)
      ), repeated AS (
        -- A receipt that commits after this snapshot is missed here, and caught by the primary key.
        SELECT run_id FROM keyed k
        WHERE EXISTS (SELECT FROM runfeed.receipts x WHERE x.run_id = k.run_id AND x.key_hash = k.key_hash OFFSET 0)
          OR k.spelled_key_hash IS NOT NULL
            AND EXISTS (SELECT FROM runfeed.receipts x WHERE x.run_id = k.run_id AND x.key_hash = k.spelled_key_hash OFFSET 0)
      ), locked AS (
        SELECT r.id, w.events FROM unnest(run_ids, run_tenants, run_counts, run_claims) w (run_id, tenant, events, claim_id), LATERAL (
          SELECT id FROM runfeed.runs
          WHERE id = w.run_id
            AND (status = 'running' AND tenant = coalesce(w.tenant, tenant) AND (w.claim_id IS NULL OR claim_id = w.claim_id)) IS TRUE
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
}
