import { Injectable } from '@nestjs/common';
import sql, { raw, type Sql } from 'sql-template-tag';
import { Settings } from '../../config/settings.js';
import { Database } from '../../database/database.js';
import { DURABLE_COMMIT } from '../../database/durable-commit.js';
import { inTenant } from '../../database/tenant-sql.js';
import { RunNotFoundError } from '../../domain/errors.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import { IS_FINISHED } from '../../runs/run.entity.js';
import { ChangeBus } from '../change-bus.js';
import { ownedBy } from '../rows/run-row.js';

/** A row can hold a megabyte, and a batch of those must still fit in the statement timeout. */
const BATCH = { runs: 200, rows: 500 };

/**
 * A run disappears in one statement that also notes it in `erasures`. Its log, which can be too long for one
 * statement, is then removed in batches; if that is interrupted, a sweep finishes it.
 */
@Injectable()
export class Erasure {
  constructor(
    private readonly database: Database,
    private readonly bus: ChangeBus,
    private readonly settings: Settings,
  ) {}

  async eraseRun(tenant: TenantFilter, runId: string): Promise<void> {
    if ((await this.eraseBatch(sql`r.id = ${runId} AND ${inTenant(tenant)}`)) > 0) return;
    await this.database.awaitStandby();
    throw new RunNotFoundError();
  }

  async eraseAll(
    tenant: TenantFilter,
    ownerId: string | undefined,
    onProgress?: (erased: number) => void,
  ): Promise<number> {
    const condition = sql`${inTenant(tenant)} AND ${ownerId === undefined ? sql`true` : ownedBy(ownerId)}`;
    let total = 0;
    for (let erased; (erased = await this.eraseBatch(condition)) > 0;) {
      total += erased;
      onProgress?.(total);
    }
    // An earlier attempt that was interrupted may have left logs behind.
    while (await this.resume());
    await this.database.awaitStandby();
    return total;
  }

  /** Erases one batch of runs past their retention. Returns whether there may be more. */
  async applyRetention(): Promise<boolean> {
    const { retentionDays: days } = this.settings;
    if (days === undefined) return false;
    const condition = sql`r.${raw(IS_FINISHED)} AND r.status_at < now() - make_interval(secs => ${days * 86_400})`;
    return (await this.eraseBatch(condition, sql`SKIP LOCKED`)) === BATCH.runs;
  }

  /** Finishes one batch of interrupted erasures. Returns whether there may be more. */
  async resume(): Promise<boolean> {
    const rows = await this.database.rows<{ run_id: string }>(
      sql`SELECT run_id FROM runfeed.erasures LIMIT ${BATCH.runs}`,
    );
    await this.removeLogs(rows.map((row) => row.run_id));
    return rows.length === BATCH.runs;
  }

  private async eraseBatch(condition: Sql, ifLocked = sql``): Promise<number> {
    const rows = await this.database.rows<{ run_id: string }>(sql`
      WITH erased AS (
        DELETE FROM runfeed.runs WHERE id = ANY(ARRAY(SELECT r.id FROM runfeed.runs r WHERE ${condition} LIMIT ${BATCH.runs} FOR UPDATE ${ifLocked}))
        RETURNING id
      )
      INSERT INTO runfeed.erasures SELECT id FROM erased RETURNING run_id, ${DURABLE_COMMIT}`);
    const runIds = rows.map((row) => row.run_id);
    for (const runId of runIds) this.bus.accessChanges$.next(runId);
    await this.removeLogs(runIds);
    return runIds.length;
  }

  private async removeLogs(runIds: string[]): Promise<void> {
    if (runIds.length === 0) return;
    for (const table of [raw('runfeed.event_chunks'), raw('runfeed.receipts')]) {
      // Locking first makes a racing eraser wait and move on to other rows, so that a short batch does mean the end.
      const removeBatch = sql`
        WITH removed AS (
          DELETE FROM ${table} WHERE ctid = ANY(ARRAY(SELECT ctid FROM ${table} WHERE run_id = ANY(${runIds}::uuid[]) LIMIT ${BATCH.rows} FOR UPDATE))
          RETURNING 1
        )
        SELECT FROM removed HAVING count(*) = ${BATCH.rows}`;
      while ((await this.database.rows(removeBatch)).length > 0);
    }
    await this.database.rows(sql`DELETE FROM runfeed.erasures WHERE run_id = ANY(${runIds}::uuid[])`);
  }
}
