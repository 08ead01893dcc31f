import type { MigrationInterface, QueryRunner } from 'typeorm';

/** As for the first functions: each keeps its plans, in which only look-ups by primary key are left open. */
const PLANNED_ONCE = `LANGUAGE plpgsql
  SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off`;

/**
 * An append leaves no trace in its run's row, so only a snapshot taken after the lock is sure to show it. Where the default
 * isolation gives none, this sends the caller to a transaction of its own.
 */
const NEEDS_FRESH_SNAPSHOTS = `IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
      RAISE serialization_failure USING MESSAGE = 'Runfeed shares a statement among runs only at READ COMMITTED';
    END IF`;

/**
 * Appends only insert, so a running run's last index is that of its last chunk. Status changes of many runs share one
 * statement. No table is rewritten.
 */
export class BatchWrites1799020800000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE runfeed.event_chunks ALTER event_types DROP NOT NULL, ADD batch bigint;
      -- For new rows. The default compression takes most of a large checkpoint's commit.
      DO $$ BEGIN
        ALTER TABLE runfeed.pauses ALTER checkpoint SET COMPRESSION lz4, ALTER content SET COMPRESSION lz4;
      EXCEPTION WHEN feature_not_supported THEN NULL;
      END $$;
      DROP FUNCTION runfeed.append_events, runfeed.read_events;
      ${APPEND_EVENTS}; ${READ_EVENTS}; ${READ_NEWS}; ${SAVE_RUNS}`);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Batched writes cannot be taken back. Restore a backup instead.'));
  }
}

/**
 * Arrays with one prefix are the columns of one list, and a place is a position among the runs. It gives the first new
 * index of each run, or -1 for one that it left out. A run with no events has its lease renewed.
 */
const APPEND_EVENTS = `
  CREATE FUNCTION runfeed.append_events(
    run_ids uuid[], run_tenants text[], run_claims uuid[], run_batches bigint[], quiet_places integer[],
    chunk_places integer[], chunk_firsts integer[], chunk_lasts integer[], chunk_batches bigint[], chunk_types text[], chunk_lines text,
    receipt_places integer[], receipt_firsts integer[], receipt_lasts integer[], receipt_keys text[], receipt_requests text[],
    receipt_spelled_keys text[],
    OUT firsts integer[], OUT cancels boolean[], OUT written_at timestamptz
  ) ${PLANNED_ONCE} AS $$
  DECLARE repeated integer[] := '{}';
  BEGIN
    ${NEEDS_FRESH_SNAPSHOTS};
    SELECT array_agg(coalesce(r.last_sequence_index + 1, -1) ORDER BY w.place), array_agg(r.cancel_requested IS TRUE ORDER BY w.place)
    INTO firsts, cancels
    FROM unnest(run_ids, run_tenants, run_claims) WITH ORDINALITY w (run_id, tenant, claim_id, place) LEFT JOIN LATERAL (
      SELECT last_sequence_index, cancel_requested FROM runfeed.runs
      WHERE id = w.run_id AND (status = 'running' AND tenant = coalesce(w.tenant, tenant) AND (w.claim_id IS NULL OR claim_id = w.claim_id)) IS TRUE
      FOR NO KEY UPDATE SKIP LOCKED
    ) r ON true;
    written_at := clock_timestamp()::timestamptz(3);

    -- From here on each statement sees whatever committed before the locks were taken.
    IF receipt_places <> '{}' THEN
      repeated := ARRAY(
        SELECT k.place FROM unnest(receipt_places, receipt_keys, receipt_spelled_keys) k (place, key, spelled_key)
        WHERE EXISTS (SELECT FROM runfeed.receipts x WHERE x.run_id = run_ids[k.place] AND x.key_hash = decode(k.key, 'hex') OFFSET 0)
          OR k.spelled_key IS NOT NULL
            AND EXISTS (SELECT FROM runfeed.receipts x WHERE x.run_id = run_ids[k.place] AND x.key_hash = decode(k.spelled_key, 'hex') OFFSET 0));
    END IF;

    -- A batch's upper half stands for its claim, and its lower half counts from 1.
    firsts := ARRAY(
      SELECT CASE
        WHEN w.first < 0 OR w.place = ANY(repeated) THEN -1
        WHEN w.batch IS NULL OR w.batch = last.batch + 1 OR w.batch = 1 + coalesce((
          SELECT CASE WHEN c.batch >> 32 = w.batch >> 32 THEN c.batch END FROM runfeed.event_chunks c
          WHERE c.run_id = w.run_id AND c.batch IS NOT NULL ORDER BY c.last_index DESC LIMIT 1
        ), w.batch >> 32 << 32) THEN greatest(w.first, last.last_index + 1)
        ELSE -1 END
      FROM unnest(run_ids, run_batches, firsts) WITH ORDINALITY w (run_id, batch, first, place) LEFT JOIN LATERAL (
        SELECT c.last_index, c.batch FROM runfeed.event_chunks c WHERE c.run_id = w.run_id ORDER BY c.last_index DESC LIMIT 1
      ) last ON true ORDER BY w.place);

    INSERT INTO runfeed.event_chunks (run_id, first_index, last_index, created_at, event_types, lines, batch)
    SELECT run_ids[c.place], firsts[c.place] + c.first, firsts[c.place] + c.last, written_at, string_to_array(c.types, ' '), c.lines, c.batch
    FROM unnest(chunk_places, chunk_firsts, chunk_lasts, chunk_batches, chunk_types, string_to_array(chunk_lines, chr(30)))
      c (place, first, last, batch, types, lines)
    WHERE firsts[c.place] >= 0;

    IF receipt_places <> '{}' THEN
      INSERT INTO runfeed.receipts (run_id, key_hash, request_hash, tenant_wide, result)
      SELECT run_ids[k.place], decode(k.key, 'hex'), decode(k.request, 'hex'), false, json_build_object(
        'first_sequence_index', firsts[k.place] + k.first,
        'last_sequence_index', firsts[k.place] + k.last,
        'cancel_requested', cancels[k.place])::text
      FROM unnest(receipt_places, receipt_firsts, receipt_lasts, receipt_keys, receipt_requests) k (place, first, last, key, request)
      WHERE firsts[k.place] >= 0;
    END IF;

    IF quiet_places <> '{}' THEN
      UPDATE runfeed.runs SET seen_at = written_at
      WHERE id = ANY(ARRAY(SELECT run_ids[place] FROM unnest(quiet_places) place WHERE firsts[place] >= 0));
    END IF;
  END $$`;

const LAST_INDEX = `greatest(r.last_sequence_index, (SELECT max(last_index) FROM runfeed.event_chunks WHERE run_id = r.id))`;

/** One row for each chunk, or one with no chunk; none if there is no such run. */
const READ_EVENTS = `
  CREATE FUNCTION runfeed.read_events(
    of_run uuid, in_tenant text, after_index integer, up_to_index bigint, of_types jsonb, max_chunks integer, max_bytes integer
  ) RETURNS TABLE (status text, last_sequence_index integer, first_index integer, created_at timestamptz, lines text)
  STABLE ${PLANNED_ONCE} AS $$
  #variable_conflict use_column
  BEGIN RETURN QUERY
    SELECT r.status, r.head, c.first_index, c.created_at::timestamptz, c.lines
    FROM (
      SELECT r.status, ${LAST_INDEX} AS head FROM runfeed.runs r WHERE r.id = of_run AND r.tenant = coalesce(in_tenant, r.tenant) OFFSET 0
    ) r LEFT JOIN (
      SELECT first_index, created_at, lines,
        sum(octet_length(lines)) OVER (ORDER BY last_index ROWS UNBOUNDED PRECEDING) - octet_length(lines) AS bytes_before
      FROM runfeed.event_chunks
      WHERE run_id = of_run AND last_index > after_index AND first_index <= up_to_index
        -- A chunk has at most 1,000 events, which gives the index scan an end.
        AND last_index < up_to_index + 1000
        -- The wanted types are the keys of an object, so each of a chunk's is found by a binary search.
        AND (of_types IS NULL OR of_types ?| coalesce(event_types, ARRAY[coalesce(nullif(split_part(left(lines, 65), chr(9), 1), ''), 'message.delta')]))
      ORDER BY last_index LIMIT max_chunks
    ) c ON c.bytes_before < max_bytes
    ORDER BY c.first_index;
  END $$`;

/** The next few chunks of many runs. A chunk past the limit of bytes comes without its lines. */
const READ_NEWS = `
  CREATE FUNCTION runfeed.read_news(run_ids uuid[], after_indexes integer[], max_chunks integer, max_bytes integer)
  RETURNS TABLE (place integer, first_index integer, created_ms float8, lines text) STABLE ${PLANNED_ONCE} AS $$
  #variable_conflict use_column
  BEGIN RETURN QUERY
    SELECT w.place::integer, c.first_index, round(date_part('epoch', c.created_at) * 1000),
      CASE WHEN sum(octet_length(c.lines)) OVER (ORDER BY w.place, c.first_index ROWS UNBOUNDED PRECEDING) <= max_bytes THEN c.lines END
    FROM unnest(run_ids, after_indexes) WITH ORDINALITY w (run_id, after, place), LATERAL (
      SELECT first_index, created_at, lines FROM runfeed.event_chunks
      WHERE run_id = w.run_id AND last_index > w.after ORDER BY last_index LIMIT max_chunks
    ) c ORDER BY w.place, c.first_index;
  END $$`;

const rowsOf = (table: string, argument: string) =>
  `json_populate_recordset(NULL::runfeed.${table}, ${argument})`;

/**
 * Each argument is a list of rows, or NULL. It saves a new run unless its request key is taken, and a changed one if it
 * is free, still has the version and the last index that it was changed from, and has no receipt of the same write. It gives
 * the ids of those with their new version, and skips the others' rows.
 */
const SAVE_RUNS = `
  CREATE FUNCTION runfeed.save_runs(
    new_runs json, versions json, changed_runs json, events json, new_pauses json, changed_pauses json, readers json, receipts json,
    OUT saved uuid[], OUT new_version text
  ) ${PLANNED_ONCE} AS $$
  DECLARE locked uuid[];
  BEGIN
    saved := '{}';
    IF versions IS NOT NULL THEN
      ${NEEDS_FRESH_SNAPSHOTS};
      locked := ARRAY(
        SELECT r.id FROM json_to_recordset(versions) v (id uuid, version text), LATERAL (
          SELECT id FROM runfeed.runs WHERE id = v.id AND xmin::text = v.version FOR NO KEY UPDATE SKIP LOCKED) r);
      -- A statement of its own, which sees any append that committed before the lock was taken.
      saved := ARRAY(
        SELECT v.id FROM json_to_recordset(versions) v (id uuid, last_index integer, key bytea, spelled_key bytea) WHERE v.id = ANY(locked)
          AND v.last_index = (SELECT max(c.last_index) FROM runfeed.event_chunks c WHERE c.run_id = v.id)
          AND NOT EXISTS (SELECT FROM runfeed.receipts x WHERE x.run_id = v.id AND x.key_hash = v.key OFFSET 0)
          AND NOT EXISTS (SELECT FROM runfeed.receipts x WHERE x.run_id = v.id AND x.key_hash = v.spelled_key OFFSET 0));
      UPDATE runfeed.runs r SET status = c.status, status_at = c.status_at, updated_at = c.updated_at,
        last_sequence_index = c.last_sequence_index, last_pause_id = c.last_pause_id, cancel_requested = c.cancel_requested,
        cancelled_by = c.cancelled_by, claim_id = c.claim_id, lease_s = c.lease_s, owner_id = c.owner_id,
        shared_with = c.shared_with, guests = c.guests, size = c.size, seen_at = greatest(r.seen_at, c.seen_at),
        start_key = CASE WHEN c.claim_id = r.claim_id THEN r.start_key END
      FROM (SELECT * FROM ${rowsOf('runs', 'changed_runs')} WHERE id = ANY(saved) OFFSET 0) c WHERE r.id = c.id;
    END IF;

    IF new_runs IS NOT NULL THEN
      -- In one order, so that two statements with the same request keys cannot deadlock.
      WITH inserted AS (
        INSERT INTO runfeed.runs SELECT * FROM ${rowsOf('runs', 'new_runs')} ORDER BY request_key
        ON CONFLICT (request_key) WHERE request_key IS NOT NULL DO NOTHING RETURNING id
      ) SELECT saved || array_agg(id) INTO saved FROM inserted;
    END IF;

    IF events IS NOT NULL THEN
      WITH event AS (
        SELECT * FROM json_to_recordset(events) e (run_id uuid, tenant text, index integer, type text, at timestamptz, line text)
        WHERE run_id = ANY(saved)
      ), logged AS (
        INSERT INTO runfeed.event_chunks (run_id, first_index, last_index, created_at, lines) SELECT run_id, index, index, at, line FROM event
      ) INSERT INTO runfeed.activity (run_id, sequence_index, tenant, event_type) SELECT run_id, index, tenant, type FROM event;
    END IF;

    IF new_pauses IS NOT NULL THEN
      INSERT INTO runfeed.pauses SELECT * FROM ${rowsOf('pauses', 'new_pauses')} WHERE run_id = ANY(saved);
    END IF;

    IF changed_pauses IS NOT NULL THEN
      UPDATE runfeed.pauses p SET outcome = c.outcome, answer = c.answer, answered_by = c.answered_by,
        answered_with_key_id = c.answered_with_key_id, answered_at = c.answered_at, excluded = c.excluded
      FROM (SELECT * FROM ${rowsOf('pauses', 'changed_pauses')} WHERE run_id = ANY(saved) OFFSET 0) c WHERE p.id = c.id;
    END IF;

    IF readers IS NOT NULL THEN
      WITH reader AS (
        SELECT * FROM ${rowsOf('run_readers', 'readers')} WHERE run_id = ANY(saved)
      ), removed AS (
        DELETE FROM runfeed.run_readers WHERE run_id = ANY(ARRAY(SELECT run_id FROM reader WHERE run_id = ANY(locked)))
          AND (run_id, reader) NOT IN (SELECT run_id, reader FROM reader)
      ) INSERT INTO runfeed.run_readers SELECT * FROM reader
      ON CONFLICT (run_id, reader) DO UPDATE SET paused_at = excluded.paused_at, is_guest = excluded.is_guest;
    END IF;

    IF receipts IS NOT NULL THEN
      INSERT INTO runfeed.receipts SELECT * FROM ${rowsOf('receipts', 'receipts')} WHERE run_id = ANY(saved);
    END IF;
    new_version := pg_current_xact_id_if_assigned()::xid;
  END $$`;
