import { Column, Entity, Index, PrimaryColumn } from 'typeorm';
import { TimeColumn } from '../database/time-column.js';
import type { PauseKind, PauseOutcome } from '../wire.js';

/** `content` and `answer` are JSON text. */
@Entity('pauses')
@Index('pauses_by_run', ['run_id', 'sequence_index'], { unique: true })
@Index('pauses_expiring', ['expires_at'], { where: 'outcome IS NULL AND expires_at IS NOT NULL' })
@Index('pauses_escalating', ['escalates_at'], { where: 'escalates_at IS NOT NULL' })
export class PauseEntity {
  @PrimaryColumn('uuid') id!: string;
  @Column('uuid') run_id!: string;
  /** Of its `run.paused` event. */
  @Column('integer') sequence_index!: number;
  @Column('text') kind!: PauseKind;
  @Column('text') content!: string;
  @Column('text', { array: true, nullable: true }) approvers!: string[] | null;
  @Column('boolean') exclude_owner!: boolean;
  @Column('text') owner_at_pause!: string;
  @Column('text', { array: true, default: '{}' }) excluded!: string[];
  @TimeColumn() created_at!: Date;
  @TimeColumn({ nullable: true }) expires_at!: Date | null;
  @Column('text', { nullable: true }) outcome!: PauseOutcome | null;
  @Column('text', { nullable: true }) answer!: string | null;
  @Column('text', { nullable: true }) answered_by!: string | null;
  @Column('uuid', { nullable: true }) answered_with_key_id!: string | null;
  @TimeColumn({ nullable: true }) answered_at!: Date | null;
  @TimeColumn({ nullable: true }) escalates_at!: Date | null;
}
