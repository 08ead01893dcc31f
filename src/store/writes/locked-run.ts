import sql from 'sql-template-tag';
import type { Session } from '../../database/database.js';
import { RunNotFoundError } from '../../domain/errors.js';
import { toLogged, type LoggedEvent } from '../../domain/events.js';
import { stringifyJson } from '../../domain/json.js';
import type { StoredPause } from '../../domain/pauses.js';
import { readersOf } from '../../domain/reach.js';
import { isPaused } from '../../domain/status.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import type { RunStatus } from '../../domain/wire.js';
import { encodeLine } from '../rows/event-chunk.js';
import { inTenant, RUN_COLUMNS, sizeOf, type RunRow } from '../rows/run-row.js';

/**
 * A run whose row this transaction holds. Its methods change it in memory; `save` writes the row, its events
 * and its readers together, so that a status never changes without its event.
 */
export class LockedRun {
  readonly events: LoggedEvent[] = [];
  accessChanged = false;
  /** The pause that this transaction opened. */
  openedPause: StoredPause | undefined;
  private inboxChanged = false;

  constructor(
    readonly session: Session,
    readonly row: RunRow,
    /** The database's clock, read once the lock was held. */
    readonly now: Date,
  ) {}

  static async lock(session: Session, tenant: TenantFilter, runId: string): Promise<LockedRun> {
    const [row] = await session.rows<RunRow & { now: Date }>(sql`
      SELECT *, clock_timestamp() AS now FROM (
        SELECT ${RUN_COLUMNS} FROM runfeed.runs r WHERE r.id = ${runId} AND ${inTenant(tenant)} FOR NO KEY UPDATE
      ) locked`);
    if (!row) throw new RunNotFoundError();
    return new LockedRun(session, row, row.now);
  }

  record(eventType: `run.${string}`, data: object): void {
    const event = { event_type: eventType, correlation_id: null, json: stringifyJson(data) };
    this.events.push(toLogged(event, ++this.row.last_sequence_index, this.now.toISOString()));
  }

  moveTo(status: RunStatus, eventType: `run.${string}`, data: object): void {
    this.inboxChanged ||= isPaused(status) || isPaused(this.row.status);
    this.row.status = status;
    this.row.status_at = this.now;
    this.record(eventType, data);
  }

  setAccess(ownerId: string, sharedWith: string[]): void {
    this.row.owner_id = ownerId;
    this.row.shared_with = [...new Set(sharedWith)];
    this.row.size = sizeOf(this.row);
    this.accessChanged = true;
  }

  async save(): Promise<void> {
    const { row, events, now } = this;
    if (events.length === 0 && !this.accessChanged) return;
    row.updated_at = now;
    await this.session.rows(sql`
      WITH event AS (
        SELECT * FROM unnest(${events.map((event) => event.sequence_index)}::integer[], ${events.map((event) => event.event_type)}::text[], ${events.map(encodeLine)}::text[]) e (index, type, line)
      ), logged AS (
        INSERT INTO runfeed.event_chunks (run_id, first_index, last_index, created_at, event_types, lines)
        SELECT ${row.id}::uuid, index, index, ${now}::timestamptz, ARRAY[type], line FROM event
      ), announced AS (
        INSERT INTO runfeed.activity (run_id, sequence_index, tenant, event_type)
        SELECT ${row.id}::uuid, index, ${row.tenant}::text, type FROM event ORDER BY index
      )
      UPDATE runfeed.runs SET status = ${row.status}, status_at = ${row.status_at}, updated_at = ${now},
        seen_at = greatest(seen_at, ${row.status_at}), last_sequence_index = ${row.last_sequence_index},
        last_pause_id = ${row.last_pause_id}, cancel_requested = ${row.cancel_requested}, lease_s = ${row.lease_s},
        owner_id = ${row.owner_id}, shared_with = ${row.shared_with}, size = ${row.size}
      WHERE id = ${row.id}`);
    if (this.accessChanged || this.inboxChanged) await this.saveReaders();
  }

  private async saveReaders(): Promise<void> {
    const { row } = this;
    const readers = [...new Set(readersOf(row))];
    await this.session.rows(sql`
      WITH removed AS (DELETE FROM runfeed.run_readers WHERE run_id = ${row.id} AND reader <> ALL(${readers}::text[]))
      INSERT INTO runfeed.run_readers (run_id, reader, tenant, created_at, paused_at)
      SELECT ${row.id}::uuid, reader, ${row.tenant}::text, ${row.created_at}::timestamptz, ${isPaused(row.status) ? row.status_at : null}::timestamptz
      FROM unnest(${readers}::text[]) reader
      ON CONFLICT (run_id, reader) DO UPDATE SET paused_at = excluded.paused_at`);
  }
}
