import { Column, Entity, ForeignKey, Index, PrimaryColumn } from 'typeorm';
import { KeyEntity } from '../access/key.entity.js';
import { TimeColumn } from '../database/time-column.js';
import type { Failure } from './rules/attempts.js';
import type { StoredSecret } from './rules/secrets.js';
import type { WebhookFormat } from './webhooks.dto.js';

/** A receiver, and how far it has been told of the activity log. */
@Entity('webhooks')
@Index('webhooks_by_tenant', ['tenant', 'id'])
@Index('webhooks_by_key', ['key_id'])
export class WebhookEntity {
  @PrimaryColumn('uuid') id!: string;
  /** Its key's: `''` for untenanted runs, null for all tenants. */
  @Column('text', { nullable: true }) tenant!: string | null;
  /** Null once it or its key has been deleted. `WebhookPurge` then removes it, as a cascade could be too large. */
  @Column('uuid', { nullable: true })
  @ForeignKey(() => KeyEntity, { name: 'webhooks_key', onDelete: 'SET NULL' })
  key_id!: string | null;
  @Column('text') created_by!: string;
  @TimeColumn() created_at!: Date;
  @Column('text') url!: string;
  @Column('text') format!: WebhookFormat;
  @Column('text', { array: true, nullable: true }) event_types!: string[] | null;
  @Column('text', { nullable: true }) agent_name!: string | null;
  /** Newest first. Signing needs them as they are, so they cannot be hashed. */
  @Column('jsonb') secrets!: StoredSecret[];
  @TimeColumn({ nullable: true }) disabled_at!: Date | null;
  /** Of the instance that sends it. */
  @Column('uuid', { nullable: true }) lease_id!: string | null;
  /** Every entry up to here has been delivered, has been passed over, or has a retry. */
  @Column('bigint') position!: string;
  /** How often its progress has been saved. A sender that counts otherwise has missed something. */
  @Column('bigint') saves!: string;
  /** The `number` of its latest attempt. */
  @Column('bigint') last_attempt!: string;
  /** First attempts that have failed since the last success. */
  @Column('integer') failures!: number;
}

/** One for each instance that sends webhooks, so that renewing is one write however many it sends. */
@Entity('webhook_leases')
export class WebhookLeaseEntity {
  @PrimaryColumn('uuid') id!: string;
  @TimeColumn() expires_at!: Date;
}

/** An entry of the activity log that is to be sent again. No body is kept: each attempt makes its own. */
@Entity('webhook_retries')
@Index('webhook_retries_due', ['webhook_id', 'due_at'])
@Index('webhook_retries_by_run', ['run_id', 'id'])
export class WebhookRetryEntity {
  @PrimaryColumn('uuid') webhook_id!: string;
  @PrimaryColumn('bigint') position!: string;
  /** Sending again changes it, so that an attempt that is under way cannot undo the request. */
  @Column('uuid') id!: string;
  @Column('uuid') run_id!: string;
  @Column('integer') attempts!: number;
  @TimeColumn() due_at!: Date;
  @TimeColumn() give_up_at!: Date;
}

/** A webhook's latest attempts. Nothing of a reply is kept but its status. */
@Entity('webhook_attempts')
@Index('webhook_attempts_by_run', ['run_id', 'id'])
export class WebhookAttemptEntity {
  @PrimaryColumn('uuid') webhook_id!: string;
  @PrimaryColumn('bigint') number!: string;
  @Column('uuid') id!: string;
  @Column('bigint') position!: string;
  @Column('uuid') run_id!: string;
  @Column('integer') sequence_index!: number;
  @Column('text') event_type!: string;
  @Column('integer') attempt!: number;
  @TimeColumn() attempted_at!: Date;
  @Column('integer') duration_ms!: number;
  @Column('integer', { nullable: true }) status_code!: number | null;
  @Column('text', { nullable: true }) failure!: Failure | null;
  @TimeColumn({ nullable: true }) next_attempt_at!: Date | null;
}
