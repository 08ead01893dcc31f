import type { MigrationInterface, QueryRunner } from 'typeorm';

/** Webhooks, the instances that send them, their retries and their attempt log. */
export class AddWebhooks1799452800000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE runfeed.webhooks (
        id uuid PRIMARY KEY,
        tenant text,
        key_id uuid CONSTRAINT webhooks_key REFERENCES runfeed.keys ON DELETE SET NULL,
        created_by text NOT NULL,
        created_at timestamptz(3) NOT NULL,
        url text NOT NULL,
        format text NOT NULL,
        event_types text[],
        agent_name text,
        secrets jsonb NOT NULL,
        disabled_at timestamptz(3),
        lease_id uuid,
        position bigint NOT NULL,
        saves bigint NOT NULL,
        last_attempt bigint NOT NULL,
        failures integer NOT NULL
      );
      CREATE INDEX webhooks_by_tenant ON runfeed.webhooks (tenant, id);
      CREATE INDEX webhooks_by_key ON runfeed.webhooks (key_id);

      CREATE TABLE runfeed.webhook_leases (id uuid PRIMARY KEY, expires_at timestamptz(3) NOT NULL);

      CREATE TABLE runfeed.webhook_retries (
        webhook_id uuid NOT NULL,
        position bigint NOT NULL,
        id uuid NOT NULL,
        run_id uuid NOT NULL,
        attempts integer NOT NULL,
        due_at timestamptz(3) NOT NULL,
        give_up_at timestamptz(3) NOT NULL,
        PRIMARY KEY (webhook_id, position)
      );
      CREATE INDEX webhook_retries_due ON runfeed.webhook_retries (webhook_id, due_at);
      CREATE INDEX webhook_retries_by_run ON runfeed.webhook_retries (run_id, id);

      CREATE TABLE runfeed.webhook_attempts (
        webhook_id uuid NOT NULL,
        number bigint NOT NULL,
        id uuid NOT NULL,
        position bigint NOT NULL,
        run_id uuid NOT NULL,
        sequence_index integer NOT NULL,
        event_type text NOT NULL,
        attempt integer NOT NULL,
        attempted_at timestamptz(3) NOT NULL,
        duration_ms integer NOT NULL,
        status_code integer,
        failure text,
        next_attempt_at timestamptz(3),
        PRIMARY KEY (webhook_id, number)
      );
      CREATE INDEX webhook_attempts_by_run ON runfeed.webhook_attempts (run_id, id);
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(
      'DROP TABLE runfeed.webhook_attempts, runfeed.webhook_retries, runfeed.webhook_leases, runfeed.webhooks',
    );
  }
}
