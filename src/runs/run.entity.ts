import { Column, Entity, Index, PrimaryColumn } from 'typeorm';
import { TimeColumn } from '../database/time-column.js';
import { PAUSED_STATUSES, TERMINAL_STATUSES, type FailureReason, type RunStatus } from '../wire.js';

const statusIn = (statuses: readonly RunStatus[]) => `status IN ('${statuses.join("', '")}')`;
/** Written out, not bound, so that the planner matches them to the partial indexes. */
export const IS_PAUSED = statusIn(PAUSED_STATUSES);
export const IS_FINISHED = statusIn(TERMINAL_STATUSES);

/** An append touches only the usage in this row, so while a run is running its last chunk may be later than its index and times here. */
@Entity('runs')
@Index('runs_by_time', ['created_at', 'id'])
@Index('runs_by_tenant', ['tenant', 'created_at', 'id'])
@Index('runs_by_status', ['status', 'tenant', 'created_at', 'id'])
@Index('runs_by_agent', ['agent_name', 'tenant', 'created_at', 'id'])
@Index('runs_by_owner', { synchronize: false })
@Index('runs_by_parent', ['parent_run_id', 'created_at', 'id'], { where: 'parent_run_id IS NOT NULL' })
@Index('runs_by_request', ['request_id', 'tenant'], { where: 'request_id IS NOT NULL' })
@Index('runs_request_key', ['request_key'], { unique: true, where: 'request_key IS NOT NULL' })
@Index('runs_by_label', { synchronize: false })
@Index('runs_paused', ['status_at', 'id'], { where: IS_PAUSED })
@Index('runs_paused_by_tenant', ['tenant', 'status_at', 'id'], { where: IS_PAUSED })
@Index('runs_queued', ['agent_name', 'tenant', 'status_at', 'id'], { where: "status = 'queued'" })
@Index('runs_leased', ['id'], { where: "status = 'running' AND lease_s IS NOT NULL" })
@Index('runs_starting', ['start_by'], { where: 'start_by IS NOT NULL' })
@Index('runs_by_failure', ['failure_reason', 'tenant', 'created_at', 'id'], {
  where: 'failure_reason IS NOT NULL',
})
@Index('runs_finished', ['status_at'], { where: IS_FINISHED })
export class RunEntity {
  @PrimaryColumn('uuid') id!: string;
  /** `''` for an untenanted run. */
  @Column('text') tenant!: string;
  @Column('text') agent_name!: string;
  @Column('text') status!: RunStatus;
  @Column('text') owner_id!: string;
  @Column('text') created_by!: string;
  /** The creator's other names, which `exclude_owner` bars. */
  @Column('text', { array: true, default: '{}' }) creator_aliases!: string[];
  @Column('text', { array: true }) shared_with!: string[];
  /** The approvers whom its pauses named, as `entryKey` spells them. */
  @Column('text', { array: true, default: '{}' }) guests!: string[];
  @Column('jsonb') labels!: Record<string, string>;
  @Column('text', { array: true }) tools!: string[];
  @Column('text', { nullable: true }) request_id!: string | null;
  /** A hash of tenant, creator and request id, which together can be too long for an index. */
  @Column('bytea', { nullable: true }) request_key!: Uint8Array | null;
  @Column('bytea', { nullable: true }) request_hash!: Uint8Array | null;
  /** A hash of the idempotency key that started the run, for as long as the first claim lasts. */
  @Column('bytea', { nullable: true }) start_key!: Uint8Array | null;
  /** The claim of the worker that is running it. No read and no event shows it. */
  @Column('uuid', { nullable: true }) claim_id!: string | null;
  @Column('uuid', { nullable: true }) parent_run_id!: string | null;
  /** Stays after the answer, for the claim. */
  @Column('uuid', { nullable: true }) last_pause_id!: string | null;
  @Column('boolean') cancel_requested!: boolean;
  /** Who asked for the first cancel that reached the run, even after it had finished. */
  @Column('text', { nullable: true }) cancelled_by!: string | null;
  @Column('integer') last_sequence_index!: number;
  @Column('integer', { nullable: true }) lease_s!: number | null;
  @Column('boolean', { default: false }) started_queued!: boolean;
  /** When it ends as `not_started`, until it is first claimed. */
  @TimeColumn({ nullable: true }) start_by!: Date | null;
  /** A worker has left it in the middle of its work, so a write that names no claim may be that worker's. */
  @Column('boolean', { default: false }) handed_on!: boolean;
  @Column('integer', { default: 1 }) attempt!: number;
  @Column('integer', { default: 1 }) max_attempts!: number;
  @Column('text', { nullable: true }) failure_reason!: FailureReason | null;
  /** The length of its checkpoint, or 0 if it has none. */
  @Column('integer', { default: 0 }) checkpoint_size!: number;
  /** Whether the checkpoint came with the last pause. */
  @Column('boolean', { default: false }) is_pause_checkpoint!: boolean;
  /** The sums of `llm.completed`, in decimal, so that they are exact. */
  @Column('numeric', { default: 0 }) input_tokens!: string;
  @Column('numeric', { default: 0 }) output_tokens!: string;
  @Column('numeric', { default: 0 }) cost_usd!: string;
  /** About how many bytes the run takes in a response, for cutting pages. */
  @Column('integer') size!: number;
  @TimeColumn() created_at!: Date;
  @TimeColumn() updated_at!: Date;
  /** When it entered its status: the order of the inbox, the queue and retention. */
  @TimeColumn() status_at!: Date;
  /** The worker's last heartbeat, checkpoint or change of status. */
  @TimeColumn() seen_at!: Date;
}

/** The columns that only the statements which need them read. */
export const UNREAD_COLUMNS = ['tools', 'request_key', 'request_hash', 'start_key', 'seen_at'] as const;
export type StoredRun = Omit<RunEntity, (typeof UNREAD_COLUMNS)[number]>;
