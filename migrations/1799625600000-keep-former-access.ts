import type { MigrationInterface, QueryRunner } from 'typeorm';

/** Who reached a run before it was changed or erased, so that `GET /live` can tell them, and nobody else, that it has gone. */
export class KeepFormerAccess1799625600000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE runfeed.former_access (
        run_id uuid NOT NULL,
        sequence_index integer NOT NULL,
        access jsonb NOT NULL,
        size integer NOT NULL,
        ended_at timestamptz(3) NOT NULL,
        PRIMARY KEY (run_id, sequence_index)
      );
      CREATE INDEX former_access_by_time ON runfeed.former_access (ended_at)`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      DELETE FROM runfeed.activity WHERE sequence_index < 0;
      DROP TABLE runfeed.former_access`);
  }
}
