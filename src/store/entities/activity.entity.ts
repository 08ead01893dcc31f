import { Column, Entity, Generated, Index, PrimaryColumn } from 'typeorm';
import { TimeColumn } from '../../database/time-column.js';

/**
 * An entry in the feed of all runs: a lifecycle event, or with a negative index a change that has a row in `former_access`.
 * It gets its `position` only once it has committed.
 */
@Entity('activity')
@Index('activity_unnumbered', ['arrival'], { where: 'position IS NULL' })
@Index('activity_by_position', ['position'], { unique: true, where: 'position IS NOT NULL' })
@Index('activity_by_tenant', ['tenant', 'position'], { where: 'position IS NOT NULL' })
export class ActivityEntity {
  @PrimaryColumn('uuid') run_id!: string;
  @PrimaryColumn('integer') sequence_index!: number;
  @Column('text') tenant!: string;
  @Column('text') event_type!: string;
  @Column('bigint') @Generated('increment') arrival!: string;
  @Column('bigint', { nullable: true }) position!: string | null;
}

/** What decided who reached a run, until its access or labels changed or it was erased. */
@Entity('former_access')
@Index('former_access_by_time', ['ended_at'])
export class FormerAccessEntity {
  @PrimaryColumn('uuid') run_id!: string;
  @PrimaryColumn('integer') sequence_index!: number;
  /** An `AccessRow`. */
  @Column('jsonb') access!: object;
  /** The run's, for cutting pages. */
  @Column('integer') size!: number;
  @TimeColumn() ended_at!: Date;
}

/** One row: the last position given out. Its lock lets one instance number at a time. */
@Entity('activity_head')
export class ActivityHeadEntity {
  @PrimaryColumn('uuid') cursor_key!: string;
  @Column('bigint') position!: string;
}
