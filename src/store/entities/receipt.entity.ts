import { Column, Entity, Index, PrimaryColumn } from 'typeorm';

/** The result of a write that carried an idempotency key. Like events, receipts are erased in batches. */
@Entity('receipts')
@Index('receipts_tenant_wide', ['key_hash'], { unique: true, where: 'tenant_wide' })
export class ReceiptEntity {
  @PrimaryColumn('uuid') run_id!: string;
  @PrimaryColumn('bytea') key_hash!: Uint8Array;
  @Column('bytea') request_hash!: Uint8Array;
  /** For a claim of any run, whose retry does not know which run it got. */
  @Column('boolean') tenant_wide!: boolean;
  /** JSON text. */
  @Column('text') result!: string;
}
