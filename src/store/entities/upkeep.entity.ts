import { Column, Entity, PrimaryColumn } from 'typeorm';

/** One row: since when workers have been able to reach the service without a break. */
@Entity('uptime')
export class UptimeEntity {
  @PrimaryColumn('integer') id!: number;
  @Column('timestamptz') up_since!: Date;
  @Column('timestamptz') alive_at!: Date;
}

/** An erased run whose events and receipts are still being removed. */
@Entity('erasures')
export class ErasureEntity {
  @PrimaryColumn('uuid') run_id!: string;
}
