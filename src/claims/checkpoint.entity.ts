import { Column, Entity, PrimaryColumn } from 'typeorm';

/** An unfinished run's latest checkpoint, as JSON text. Like events, checkpoints are erased in batches, after their runs. */
@Entity('checkpoints')
export class CheckpointEntity {
  @PrimaryColumn('uuid') run_id!: string;
  @Column('text') checkpoint!: string;
}
