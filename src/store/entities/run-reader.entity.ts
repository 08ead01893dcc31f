import { Column, Entity, ForeignKey, Index, PrimaryColumn } from 'typeorm';
import { TimeColumn } from '../../database/time-column.js';
import { RunEntity } from '../../runs/run.entity.js';

/** One row for each user or group that reaches a run, so that their lists are read in order from an index. */
@Entity('run_readers')
@Index('run_readers_by_time', ['reader', 'tenant', 'created_at', 'run_id'])
@Index('run_readers_paused', ['reader', 'tenant', 'paused_at', 'run_id'], { where: 'paused_at IS NOT NULL' })
export class RunReaderEntity {
  @PrimaryColumn('uuid')
  @ForeignKey(() => RunEntity, { name: 'run_readers_run', onDelete: 'CASCADE' })
  run_id!: string;
  /** As `entryKey` spells it. */
  @PrimaryColumn('text') reader!: string;
  @Column('boolean', { default: false }) is_guest!: boolean;
  @Column('text') tenant!: string;
  @TimeColumn() created_at!: Date;
  @TimeColumn({ nullable: true }) paused_at!: Date | null;
}
