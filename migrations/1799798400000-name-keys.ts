import type { MigrationInterface, QueryRunner } from 'typeorm';

/** A key can carry a display name. */
export class NameKeys1799798400000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE runfeed.keys ADD name text');
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE runfeed.keys DROP name');
  }
}
