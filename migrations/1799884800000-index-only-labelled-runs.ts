import type { MigrationInterface, QueryRunner } from 'typeorm';

const reindex = (condition: string) => `
  DROP INDEX runfeed.runs_by_label;
  CREATE INDEX runs_by_label ON runfeed.runs USING gin (labels jsonb_path_ops) WITH (fastupdate = off) ${condition}`;

/** A run without labels had an entry too, which every change of its status wrote again. */
export class IndexOnlyLabelledRuns1799884800000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(reindex(`WHERE labels <> '{}'`));
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(reindex(''));
  }
}
