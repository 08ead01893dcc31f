import { Column, Entity, Index, PrimaryColumn } from 'typeorm';
import { TimeColumn } from '../database/time-column.js';
import type { PauseKind, PauseOutcome } from '../wire.js';

/** True of every pause. Only the list of all tenants says it, so that no tenant's statement can choose that list's index. */
export const IN_EVERY_TENANT = 'sequence_index >= 0';
/** A pause that is answered within this time gets no entry in `pauses_answered_late`. */
export const PROMPT_ANSWER = "interval '5 s'";

/** `content` and `answer` are JSON text. */
@Entity('pauses')
@Index('pauses_by_run', ['run_id', 'sequence_index'], { unique: true })
@Index('pauses_expiring', ['expires_at'], { where: 'outcome IS NULL AND expires_at IS NOT NULL' })
@Index('pauses_escalating', ['escalates_at'], { where: 'escalates_at IS NOT NULL' })
@Index('pauses_by_time', ['created_at', 'id'], { where: IN_EVERY_TENANT })
@Index('pauses_by_kind', ['kind', 'tenant', 'created_at', 'id'])
@Index('pauses_by_agent', ['agent_name', 'tenant', 'created_at', 'id'])
@Index('pauses_by_tool', ['tool', 'tenant', 'created_at', 'id'], { where: 'tool IS NOT NULL' })
@Index('pauses_by_outcome', ['outcome', 'tenant', 'created_at', 'id'], { where: 'outcome IS NOT NULL' })
@Index('pauses_by_person', { synchronize: false })
@Index('pauses_answered_late', ['tenant', 'answered_at', 'created_at'], {
  where: `answered_at - created_at > ${PROMPT_ANSWER}`,
})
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
  /** Copies of its run's, which never change. */
  @Column('text', { default: '' }) tenant!: string;
  @Column('text', { default: '' }) agent_name!: string;
  /** One of the names of its calls, and any others. */
  @Column('text', { nullable: true }) tool!: string | null;
  @Column('text', { array: true, nullable: true }) other_tools!: string[] | null;
}

/** The columns that are written when a pause opens, and only searched by. */
export const SEARCH_COLUMNS = ['tenant', 'agent_name', 'tool', 'other_tools'] as const;
export type SearchColumn = (typeof SEARCH_COLUMNS)[number];
