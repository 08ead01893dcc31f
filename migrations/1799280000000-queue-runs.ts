import type { MigrationInterface, QueryRunner } from 'typeorm';

/** Runs that start queued and outlive a worker: attempts, one checkpoint for each run, and what a run used and failed of. */
export class QueueRuns1799280000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE runfeed.runs
        ADD started_queued boolean NOT NULL DEFAULT false,
        ADD start_by timestamptz(3),
        ADD handed_on boolean NOT NULL DEFAULT false,
        ADD attempt integer NOT NULL DEFAULT 1,
        ADD max_attempts integer NOT NULL DEFAULT 1,
        ADD failure_reason text,
        ADD checkpoint_size integer NOT NULL DEFAULT 0,
        ADD is_pause_checkpoint boolean NOT NULL DEFAULT false,
        ADD input_tokens numeric NOT NULL DEFAULT 0,
        ADD output_tokens numeric NOT NULL DEFAULT 0,
        ADD cost_usd numeric NOT NULL DEFAULT 0;
      ${MOVE_CHECKPOINTS}; ${FILL_FAILURE_REASONS}; ${FILL_USAGE};
      CREATE INDEX runs_starting ON runfeed.runs (start_by) WHERE start_by IS NOT NULL;
      CREATE INDEX runs_by_failure ON runfeed.runs (failure_reason, tenant, created_at, id) WHERE failure_reason IS NOT NULL;
      ANALYZE runfeed.runs, runfeed.checkpoints;
      DROP FUNCTION runfeed.append_events, runfeed.save_runs;
      ${APPEND_EVENTS}; ${SAVE_RUNS}`);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Queued runs cannot be taken back. Restore a backup instead.'));
  }
}

/** Only the last checkpoint of an unfinished run could ever be read again. */
const MOVE_CHECKPOINTS = `
  CREATE TABLE runfeed.checkpoints (run_id uuid PRIMARY KEY, checkpoint text NOT NULL);
  DO $$ BEGIN
    ALTER TABLE runfeed.checkpoints ALTER checkpoint SET COMPRESSION lz4;
  EXCEPTION WHEN feature_not_supported THEN NULL;
  END $$;
  INSERT INTO runfeed.checkpoints
  SELECT r.id, p.checkpoint FROM runfeed.runs r JOIN runfeed.pauses p ON p.id = r.last_pause_id
  WHERE r.status NOT IN ('success', 'error', 'cancelled') AND p.checkpoint <> 'null';
  UPDATE runfeed.runs r SET checkpoint_size = octet_length(c.checkpoint), is_pause_checkpoint = true
  FROM runfeed.checkpoints c WHERE c.run_id = r.id;
  -- A dropped column keeps its values, and those that are stored out of line would never be vacuumed away.
  UPDATE runfeed.pauses SET checkpoint = 'null' WHERE checkpoint <> 'null';
  ALTER TABLE runfeed.pauses DROP checkpoint`;

const FILL_FAILURE_REASONS = `
  UPDATE runfeed.runs r SET failure_reason = 'worker_lost' FROM runfeed.event_chunks c
  WHERE r.status = 'error' AND c.run_id = r.id AND c.last_index = r.last_sequence_index
    AND c.lines = concat_ws(chr(9), 'run.error', '', '{"status":"error","failure_reason":"worker_lost"}')`;

/** As `usageOf` reads a figure: a number below 1e15. The pattern keeps out exponents that `numeric` cannot hold. */
const total = (figure: string) => `coalesce(sum(
  CASE WHEN (data -> '${figure}')::text ~ '^-?[0-9]{1,15}([.][0-9]{1,255})?([eE][-+]?[0-9]{1,3})?$' THEN
    CASE WHEN abs((data ->> '${figure}')::numeric) < 1e15 THEN round((data ->> '${figure}')::numeric, 12) END
  END), 0) AS ${figure}`;

/** PostgreSQL cannot look into JSON that holds NUL or a lone surrogate, so every escape is blanked first. */
const FILL_USAGE = `
  UPDATE runfeed.runs r SET input_tokens = u.input_tokens, output_tokens = u.output_tokens, cost_usd = u.cost_usd FROM (
    SELECT run_id, ${total('input_tokens')}, ${total('output_tokens')}, ${total('cost_usd')} FROM (
      SELECT c.run_id, regexp_replace(split_part(line, chr(9), 3), chr(92) || chr(92) || '.', '?', 'g')::json AS data
      FROM runfeed.event_chunks c, string_to_table(c.lines, chr(10)) line
      WHERE coalesce('llm.completed' = ANY(c.event_types), starts_with(c.lines, 'llm.completed'))
        AND starts_with(line, 'llm.completed' || chr(9)) OFFSET 0
    ) event GROUP BY run_id
  ) u WHERE r.id = u.run_id`;

/** Each function keeps its plans, in which only look-ups by primary key are left open. */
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
 * Arrays with one prefix are the columns of one list, and a place is a position among the runs. It gives the first new
 * index of each run, or -1 for one that it left out. A run with no events has its lease renewed.
 */
const APPEND_EVENTS = `
  CREATE FUNCTION runfeed.append_events(
    run_ids uuid[], run_tenants text[], run_claims uuid[], run_batches bigint[], quiet_places integer[],
    chunk_places integer[], chunk_firsts integer[], chunk_lasts integer[], chunk_batches bigint[], chunk_types text[], chunk_lines text,
    receipt_places integer[], receipt_firsts integer[], receipt_lasts integer[], receipt_keys text[], receipt_requests text[],
    receipt_spelled_keys text[], usage json,
    OUT firsts integer[], OUT cancels boolean[], OUT written_at timestamptz
  ) ${PLANNED_ONCE} AS $$
  DECLARE repeated integer[] := '{}';
  BEGIN
    ${NEEDS_FRESH_SNAPSHOTS};
    SELECT array_agg(coalesce(r.last_sequence_index + 1, -1) ORDER BY w.place), array_agg(r.cancel_requested IS TRUE ORDER BY w.place)
    INTO firsts, cancels
    FROM unnest(run_ids, run_tenants, run_claims) WITH ORDINALITY w (run_id, tenant, claim_id, place) LEFT JOIN LATERAL (
      SELECT last_sequence_index, cancel_requested FROM runfeed.runs
      WHERE id = w.run_id AND (status = 'running' AND tenant = coalesce(w.tenant, tenant)
        AND (claim_id = w.claim_id OR w.claim_id IS NULL AND NOT handed_on)) IS TRUE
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

    IF usage IS NOT NULL THEN
      UPDATE runfeed.runs r SET input_tokens = r.input_tokens + u.input_tokens, output_tokens = r.output_tokens + u.output_tokens,
        cost_usd = r.cost_usd + u.cost_usd
      FROM (
        SELECT run_ids[place] AS id, sum(round(input_tokens, 12)) AS input_tokens, sum(round(output_tokens, 12)) AS output_tokens,
          sum(round(cost_usd, 12)) AS cost_usd
        FROM json_to_recordset(usage) u (place integer, input_tokens numeric, output_tokens numeric, cost_usd numeric)
        WHERE firsts[place] >= 0 GROUP BY place
      ) u WHERE r.id = u.id AND r.id = ANY(run_ids);
    END IF;

    IF quiet_places <> '{}' THEN
      UPDATE runfeed.runs SET seen_at = written_at
      WHERE id = ANY(ARRAY(SELECT run_ids[place] FROM unnest(quiet_places) place WHERE firsts[place] >= 0));
    END IF;
  END $$`;

const rowsOf = (table: string, argument: string) =>
  `json_populate_recordset(NULL::runfeed.${table}, ${argument})`;

/**
 * Each argument is a list of rows, or NULL. It saves a new run unless its request key is taken, and a changed one if it
 * is free, still has the version and the last index that it was changed from, and has no receipt of the same write. It gives
 * the ids of those with their new version, and skips the others' rows. A null checkpoint deletes the run's.
 */
const SAVE_RUNS = `
  CREATE FUNCTION runfeed.save_runs(
    new_runs json, versions json, changed_runs json, events json, new_pauses json, changed_pauses json, readers json, receipts json,
    checkpoints json,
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
        start_key = CASE WHEN c.claim_id = r.claim_id THEN r.start_key END, start_by = c.start_by, handed_on = c.handed_on,
        attempt = c.attempt, failure_reason = c.failure_reason, checkpoint_size = c.checkpoint_size,
        is_pause_checkpoint = c.is_pause_checkpoint, labels = coalesce(c.labels, r.labels),
        -- The newest 1,000 of those that the run's workers have declared.
        tools = CASE WHEN c.tools IS NULL OR r.tools @> c.tools THEN r.tools
          ELSE (c.tools || ARRAY(SELECT unnest(r.tools) EXCEPT SELECT unnest(c.tools)))[1:1000] END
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

    IF checkpoints IS NOT NULL THEN
      WITH checkpoint AS (
        SELECT * FROM ${rowsOf('checkpoints', 'checkpoints')} WHERE run_id = ANY(saved)
      ), removed AS (
        DELETE FROM runfeed.checkpoints WHERE run_id = ANY(ARRAY(SELECT c.run_id FROM checkpoint c WHERE c.checkpoint IS NULL))
      ) INSERT INTO runfeed.checkpoints SELECT * FROM checkpoint c WHERE c.checkpoint IS NOT NULL
      ON CONFLICT (run_id) DO UPDATE SET checkpoint = excluded.checkpoint;
    END IF;

    IF receipts IS NOT NULL THEN
      INSERT INTO runfeed.receipts SELECT * FROM ${rowsOf('receipts', 'receipts')} WHERE run_id = ANY(saved);
    END IF;
    new_version := pg_current_xact_id_if_assigned()::xid;
  END $$`;
