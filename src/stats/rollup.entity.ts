import { Column, Entity, Index, PrimaryColumn, PrimaryGeneratedColumn } from 'typeorm';
import { TimeColumn } from '../database/time-column.js';
import { PAUSE_OUTCOMES, RUN_STATUSES } from '../wire.js';

/** The rollups' columns that count something. A new status or outcome needs a migration that adds its own. */
export const COUNTS = [
  ...RUN_STATUSES.map((status) => `runs_${status}` as const),
  'pauses',
  ...PAUSE_OUTCOMES.map((outcome) => `pauses_${outcome}` as const),
] as const;

/**
 * The sums of the runs that one agent started in one block of time. Those that were running are left out, because an append
 * changes their usage and leaves no trace in the activity log.
 */
@Entity('rollups')
@Index('rollups_by_time', ['span_s', 'starts_at'])
export class RollupEntity {
  @PrimaryColumn('integer') span_s!: number;
  @PrimaryColumn('text') tenant!: string;
  @PrimaryColumn({ type: 'timestamptz', precision: 3 }) starts_at!: Date;
  @PrimaryColumn('text') agent_name!: string;
  @Column('numeric') input_tokens!: string;
  @Column('numeric') output_tokens!: string;
  @Column('numeric') cost_usd!: string;
  /** How long each answer took, as `AnswerTimes` reads them. Percentiles cannot be added up, so all are kept. */
  @Column('bytea', { nullable: true }) answer_times!: Uint8Array | null;
}
for (const column of COUNTS) Column('integer')(RollupEntity.prototype, column);

/** A quarter of an hour whose rollups are missing or out of date. It can have several rows, so that an erasure waits for no lock. */
@Entity('stale_quarters')
@Index('stale_quarters_by_tenant', ['tenant', 'starts_at'])
export class StaleQuarterEntity {
  @PrimaryGeneratedColumn({ type: 'bigint' }) id!: string;
  @Column('text') tenant!: string;
  @TimeColumn() starts_at!: Date;
}

/** One row: up to where the activity log has been turned into stale quarters. Its lock lets one instance roll up at a time. */
@Entity('rollup_cursor')
export class RollupCursorEntity {
  @PrimaryColumn('integer') id!: number;
  @Column('bigint') position!: string;
}
