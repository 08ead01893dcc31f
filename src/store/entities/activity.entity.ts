import { Column, Entity, Generated, Index, PrimaryColumn } from 'typeorm';

/** A lifecycle event's entry in the feed of all runs. It gets its `position` only once it has committed. */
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

/** One row: the last position given out. Its lock lets one instance number at a time. */
@Entity('activity_head')
export class ActivityHeadEntity {
  @PrimaryColumn('uuid') cursor_key!: string;
  @Column('bigint') position!: string;
}
