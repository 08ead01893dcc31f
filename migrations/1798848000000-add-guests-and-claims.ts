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
