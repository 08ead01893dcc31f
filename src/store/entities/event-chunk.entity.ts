import { Column, Entity, PrimaryColumn } from 'typeorm';
import { TimeColumn } from '../../database/time-column.js';

/**
 * Consecutive events of one run that committed together. A row for each event would cost more than everything
 * else in a large append. There is no foreign key: erasure removes a long log in batches, after its run.
 */
@Entity('event_chunks')
export class EventChunkEntity {
  @PrimaryColumn('uuid') run_id!: string;
  @PrimaryColumn('integer') last_index!: number;
  @Column('integer') first_index!: number;
  @TimeColumn() created_at!: Date;
  /** Each type in the chunk, once, so that a filter skips it unread. Null for a lone event, whose line begins with its type. */
  @Column('text', { array: true, nullable: true }) event_types!: string[] | null;
  /** One line an event: type, tab, correlation id, tab, data; `packLines` shortens a lone token. Text, because jsonb refuses NUL and lone surrogates. */
  @Column('text') lines!: string;
  /** The numbered append that it came from, as `batchKey` spells it. */
  @Column('bigint', { nullable: true }) batch!: string | null;
}
