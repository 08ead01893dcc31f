import type { MigrationInterface, QueryRunner } from 'typeorm';

/** An open approval's approvers can change, by escalation or reassignment, and `save_runs` saves that. */
export class EscalatePauses1799366400000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE runfeed.pauses ADD escalates_at timestamptz(3);
      CREATE INDEX pauses_escalating ON runfeed.pauses (escalates_at) WHERE escalates_at IS NOT NULL;
      ANALYZE runfeed.pauses (escalates_at);
      ${SAVE_RUNS}`);
  }

  down(): Promise<void> {
    return Promise.reject(
      new Error('An earlier version would let one person close any approval. Restore a backup instead.'),
    );
  }
}

/** The function keeps its plans, in which only look-ups by primary key are left open. */
const PLANNED_ONCE = `LANGUAGE plpgsql
  SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off`;

/**
 * An append leaves no trace in its run's row, so only a snapshot taken after the lock is sure to show it. Where the default
 * isolation gives none, this sends the caller to a transaction of its own.
 */
const NEEDS_FRESH_SNAPSHOTS = `IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
      RAISE serialization_failure USING MESSAGE = 'Runfeed shares a statement among runs only at READ COMMITTED';
    END IF`;

const rowsOf = (table: string, argument: string) =>
  `json_populate_recordset(NULL::runfeed.${table}, ${argument})`;

/**
 * Each argument is a list of rows, or NULL. It saves a new run unless its request key is taken, and a changed one if it
 * is free, still has the version and the last index that it was changed from, and has no receipt of the same write. It gives
 * the ids of those with their new version, and skips the others' rows. A null checkpoint deletes the run's.
 * Each UPDATE lists its ids besides joining them, or a plan that was made while its table was small would read all of it.
 */
const SAVE_RUNS = `
  CREATE OR REPLACE FUNCTION runfeed.save_runs(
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
      FROM (SELECT * FROM ${rowsOf('runs', 'changed_runs')} WHERE id = ANY(saved) OFFSET 0) c
      WHERE r.id = c.id AND r.id = ANY(saved);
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
        answered_with_key_id = c.answered_with_key_id, answered_at = c.answered_at, excluded = c.excluded,
        approvers = c.approvers, escalates_at = c.escalates_at
      FROM (SELECT * FROM ${rowsOf('pauses', 'changed_pauses')} WHERE run_id = ANY(saved) OFFSET 0) c
      WHERE p.id = c.id AND p.id = ANY(ARRAY(SELECT id FROM json_to_recordset(changed_pauses) c (id uuid)));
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
