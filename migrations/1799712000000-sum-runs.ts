import type { MigrationInterface, QueryRunner } from 'typeorm';

/** The rollups behind `GET /stats`. They start empty, with every quarter of an hour that has runs marked as stale. */
export class SumRuns1799712000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE runfeed.rollups (
        span_s integer NOT NULL,
        tenant text NOT NULL,
        starts_at timestamptz(3) NOT NULL,
        agent_name text NOT NULL,
        ${COUNTS.map((column) => `${column} integer NOT NULL`).join(', ')},
        input_tokens numeric NOT NULL,
        output_tokens numeric NOT NULL,
        cost_usd numeric NOT NULL,
        answer_times bytea,
        PRIMARY KEY (span_s, tenant, starts_at, agent_name)
      );
      -- They hardly compress.
      ALTER TABLE runfeed.rollups ALTER answer_times SET STORAGE EXTERNAL;
      CREATE INDEX rollups_by_time ON runfeed.rollups (span_s, starts_at);

      CREATE TABLE runfeed.stale_quarters (id bigserial PRIMARY KEY, tenant text NOT NULL, starts_at timestamptz(3) NOT NULL);
      CREATE INDEX stale_quarters_by_tenant ON runfeed.stale_quarters (tenant, starts_at);

      -- An erased run's activity goes with it, so the log cannot tell of it.
      CREATE FUNCTION runfeed.mark_erased_quarters() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN
        ${markQuartersOf('erased')};
        RETURN NULL;
      END $$;
      CREATE TRIGGER runs_erased AFTER DELETE ON runfeed.runs REFERENCING OLD TABLE AS erased
        FOR EACH STATEMENT EXECUTE FUNCTION runfeed.mark_erased_quarters();

      CREATE TABLE runfeed.rollup_cursor (id integer PRIMARY KEY, position bigint NOT NULL);
      INSERT INTO runfeed.rollup_cursor SELECT 1, position FROM runfeed.activity_head;
      ${markQuartersOf('runfeed.runs')} ORDER BY 2 DESC`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      DROP FUNCTION runfeed.mark_erased_quarters CASCADE;
      DROP TABLE runfeed.rollups, runfeed.stale_quarters, runfeed.rollup_cursor`);
  }
}

const COUNTS = [
  'runs_running',
  'runs_waiting_approval',
  'runs_waiting_human_input',
  'runs_waiting_client_tool',
  'runs_paused',
  'runs_queued',
  'runs_success',
  'runs_error',
  'runs_cancelled',
  'pauses',
  'pauses_approved',
  'pauses_rejected',
  'pauses_mixed',
  'pauses_answered',
  'pauses_expired',
  'pauses_cancelled',
];

const markQuartersOf = (runs: string) => `
  INSERT INTO runfeed.stale_quarters (tenant, starts_at)
  SELECT DISTINCT tenant, date_bin('15 minutes', created_at, timestamptz 'epoch') FROM ${runs}`;
