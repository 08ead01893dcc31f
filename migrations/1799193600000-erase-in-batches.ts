import type { MigrationInterface, QueryRunner } from 'typeorm';

/** A run can have more pauses and activity than one statement can delete, so they go in batches after it, as its events do. */
export class EraseInBatches1799193600000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE runfeed.pauses DROP CONSTRAINT pauses_run;
      ALTER TABLE runfeed.activity DROP CONSTRAINT activity_run`);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Erasing in batches cannot be taken back. Restore a backup instead.'));
  }
}
