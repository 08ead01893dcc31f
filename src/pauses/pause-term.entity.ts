import { Column, Entity, ForeignKey, Index, PrimaryColumn } from 'typeorm';
import { TimeColumn } from '../database/time-column.js';
import { PauseEntity } from './pause.entity.js';

/** A further tool of a pause, or a further person who answered it. Triggers on `pauses` keep these rows, and most pauses have none. */
@Entity('pause_terms')
@Index('pause_terms_by_time', ['term', 'tenant', 'created_at', 'pause_id'])
export class PauseTermEntity {
  @PrimaryColumn('uuid')
  @ForeignKey(() => PauseEntity, { name: 'pause_terms_pause', onDelete: 'CASCADE' })
  pause_id!: string;
  /** `tool:<name>`, or `person:<subject>` as `subjectKey` spells it. */
  @PrimaryColumn('text') term!: string;
  @Column('text') tenant!: string;
  @TimeColumn() created_at!: Date;
}
