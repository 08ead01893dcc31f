import { Column, Entity, ForeignKey, Index, PrimaryColumn } from 'typeorm';
import { TimeColumn } from '../database/time-column.js';
import type { Scope } from '../wire.js';

/** An API key. It is dead once it or its issuer is `revoked`, and `KeyPurge` then deletes it. */
@Entity('keys')
@Index('keys_by_secret', ['secret_hash'], { unique: true })
@Index('keys_by_tenant', ['tenant', 'id'])
@Index('keys_by_issuer', ['issuer_key_id', 'id'], { where: 'issuer_key_id IS NOT NULL' })
@Index('keys_revoked', { synchronize: false })
@Index('keys_expiring', { synchronize: false })
@Index('keys_confined', { synchronize: false })
export class KeyEntity {
  @PrimaryColumn('uuid') id!: string;
  /** The secret is 256 random bits, so a fast hash is enough. */
  @Column('text') secret_hash!: string;
  @Column('text') subject!: string;
  @Column('text', { nullable: true }) name!: string | null;
  @Column('text', { array: true }) groups!: string[];
  @Column('text', { array: true }) scopes!: Scope[];
  /** `''` for untenanted runs, null for all tenants. */
  @Column('text', { nullable: true }) tenant!: string | null;
  @Column('uuid', { nullable: true }) run_id!: string | null;
  @Column('text') issued_by!: string;
  @Column('text', { nullable: true }) issuer_tenant!: string | null;
  @Column('uuid', { nullable: true })
  @ForeignKey(() => KeyEntity, { name: 'keys_issuer', onDelete: 'CASCADE' })
  issuer_key_id!: string | null;
  @TimeColumn() created_at!: Date;
  @TimeColumn({ nullable: true }) expires_at!: Date | null;
  @Column('boolean', { default: false }) revoked!: boolean;
}
