import type { MigrationInterface, QueryRunner } from 'typeorm';

export class CreateSchema1798761600000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE runfeed.runs (
        id uuid PRIMARY KEY,
        tenant text NOT NULL,
        agent_name text NOT NULL,
        status text NOT NULL,
        owner_id text NOT NULL,
        created_by text NOT NULL,
        shared_with text[] NOT NULL,
        labels jsonb NOT NULL,
        tools text[] NOT NULL,
        request_id text,
        request_key bytea,
        request_hash bytea,
        parent_run_id uuid,
        last_pause_id uuid,
        cancel_requested boolean NOT NULL,
        last_sequence_index integer NOT NULL,
        lease_s integer,
        size integer NOT NULL,
        created_at timestamptz(3) NOT NULL,
        updated_at timestamptz(3) NOT NULL,
        status_at timestamptz(3) NOT NULL,
        seen_at timestamptz(3) NOT NULL
      ) WITH (fillfactor = 85);
      CREATE INDEX runs_by_time ON runfeed.runs (created_at, id);
      CREATE INDEX runs_by_tenant ON runfeed.runs (tenant, created_at, id);
      CREATE INDEX runs_by_status ON runfeed.runs (status, tenant, created_at, id);
      CREATE INDEX runs_by_agent ON runfeed.runs (agent_name, tenant, created_at, id);
      CREATE INDEX runs_by_owner ON runfeed.runs (owner_id, tenant, created_at, id);
      CREATE INDEX runs_by_parent ON runfeed.runs (parent_run_id, created_at, id) WHERE parent_run_id IS NOT NULL;
      CREATE INDEX runs_by_request ON runfeed.runs (request_id, tenant) WHERE request_id IS NOT NULL;
      CREATE UNIQUE INDEX runs_request_key ON runfeed.runs (request_key) WHERE request_key IS NOT NULL;
      CREATE INDEX runs_by_label ON runfeed.runs USING gin (labels jsonb_path_ops) WITH (fastupdate = off);
      CREATE INDEX runs_paused ON runfeed.runs (status_at, id)
        WHERE status IN ('waiting_approval', 'waiting_human_input', 'waiting_client_tool', 'paused');
      CREATE INDEX runs_paused_by_tenant ON runfeed.runs (tenant, status_at, id)
        WHERE status IN ('waiting_approval', 'waiting_human_input', 'waiting_client_tool', 'paused');
      CREATE INDEX runs_queued ON runfeed.runs (agent_name, tenant, status_at, id) WHERE status = 'queued';
      CREATE INDEX runs_leased ON runfeed.runs (id) WHERE status = 'running' AND lease_s IS NOT NULL;
      CREATE INDEX runs_finished ON runfeed.runs (status_at) WHERE status IN ('success', 'error', 'cancelled');

      CREATE TABLE runfeed.run_readers (
        run_id uuid NOT NULL CONSTRAINT run_readers_run REFERENCES runfeed.runs ON DELETE CASCADE,
        reader text NOT NULL,
        tenant text NOT NULL,
        created_at timestamptz(3) NOT NULL,
        paused_at timestamptz(3),
        PRIMARY KEY (run_id, reader)
      );
      CREATE INDEX run_readers_by_time ON runfeed.run_readers (reader, tenant, created_at, run_id);
      CREATE INDEX run_readers_paused ON runfeed.run_readers (reader, tenant, paused_at, run_id) WHERE paused_at IS NOT NULL;

      CREATE TABLE runfeed.event_chunks (
        run_id uuid NOT NULL,
        last_index integer NOT NULL,
        first_index integer NOT NULL,
        created_at timestamptz(3) NOT NULL,
        event_types text[] NOT NULL,
        lines text NOT NULL,
        PRIMARY KEY (run_id, last_index)
      );
      -- The default compression is slower than the rest of an append together.
      DO $$ BEGIN
        ALTER TABLE runfeed.event_chunks ALTER lines SET COMPRESSION lz4;
      EXCEPTION WHEN feature_not_supported THEN
        ALTER TABLE runfeed.event_chunks ALTER lines SET STORAGE EXTERNAL;
      END $$;

      CREATE TABLE runfeed.pauses (
        id uuid PRIMARY KEY,
        run_id uuid NOT NULL CONSTRAINT pauses_run REFERENCES runfeed.runs ON DELETE CASCADE,
        sequence_index integer NOT NULL,
        kind text NOT NULL,
        content text NOT NULL,
        checkpoint text NOT NULL,
        approvers text[],
        exclude_owner boolean NOT NULL,
        owner_at_pause text NOT NULL,
        created_at timestamptz(3) NOT NULL,
        expires_at timestamptz(3),
        outcome text,
        answer text,
        answered_by text,
        answered_with_key_id uuid,
        answered_at timestamptz(3)
      );
      CREATE UNIQUE INDEX pauses_by_run ON runfeed.pauses (run_id, sequence_index);
      CREATE INDEX pauses_expiring ON runfeed.pauses (expires_at) WHERE outcome IS NULL AND expires_at IS NOT NULL;

      CREATE TABLE runfeed.receipts (
        run_id uuid NOT NULL,
        key_hash bytea NOT NULL,
        request_hash bytea NOT NULL,
        tenant_wide boolean NOT NULL,
        result text NOT NULL,
        PRIMARY KEY (run_id, key_hash)
      );
      CREATE UNIQUE INDEX receipts_tenant_wide ON runfeed.receipts (key_hash) WHERE tenant_wide;

      CREATE TABLE runfeed.activity (
        run_id uuid NOT NULL CONSTRAINT activity_run REFERENCES runfeed.runs ON DELETE CASCADE,
        sequence_index integer NOT NULL,
        tenant text NOT NULL,
        event_type text NOT NULL,
        arrival bigserial NOT NULL,
        position bigint,
        PRIMARY KEY (run_id, sequence_index)
      );
      CREATE INDEX activity_unnumbered ON runfeed.activity (arrival) WHERE position IS NULL;
      CREATE UNIQUE INDEX activity_by_position ON runfeed.activity (position) WHERE position IS NOT NULL;
      CREATE INDEX activity_by_tenant ON runfeed.activity (tenant, position) WHERE position IS NOT NULL;

      CREATE TABLE runfeed.activity_head (cursor_key uuid PRIMARY KEY, position bigint NOT NULL);
      INSERT INTO runfeed.activity_head VALUES (gen_random_uuid(), 0);

      CREATE TABLE runfeed.uptime (id integer PRIMARY KEY, up_since timestamptz NOT NULL, alive_at timestamptz NOT NULL);
      INSERT INTO runfeed.uptime VALUES (1, now(), now());

      CREATE TABLE runfeed.erasures (run_id uuid PRIMARY KEY);

      CREATE TABLE runfeed.keys (
        id uuid PRIMARY KEY,
        secret_hash text NOT NULL,
        subject text NOT NULL,
        groups text[] NOT NULL,
        scopes text[] NOT NULL,
        tenant text,
        run_id uuid,
        issued_by text NOT NULL,
        issuer_tenant text,
        issuer_key_id uuid CONSTRAINT keys_issuer REFERENCES runfeed.keys ON DELETE CASCADE,
        created_at timestamptz(3) NOT NULL,
        expires_at timestamptz(3)
      );
      CREATE UNIQUE INDEX keys_by_secret ON runfeed.keys (secret_hash);
      CREATE INDEX keys_by_tenant ON runfeed.keys (tenant, id);
      CREATE INDEX keys_by_issuer ON runfeed.keys (issuer_key_id) WHERE issuer_key_id IS NOT NULL;
      CREATE INDEX keys_expiring ON runfeed.keys (expires_at) WHERE expires_at IS NOT NULL;
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      DROP TABLE runfeed.keys, runfeed.erasures, runfeed.uptime, runfeed.activity_head, runfeed.activity,
        runfeed.receipts, runfeed.pauses, runfeed.event_chunks, runfeed.run_readers, runfeed.runs
    `);
  }
}
