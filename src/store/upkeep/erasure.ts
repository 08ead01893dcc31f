import { Injectable } from '@nestjs/common';
import sql, { raw, type Sql } from 'sql-template-tag';
import { Settings } from '../../config/settings.js';
import { Database } from '../../database/database.js';
import { DURABLE_COMMIT } from '../../database/durable-commit.js';
import { inTenant } from '../../database/tenant-sql.js';
import { RunNotFoundError } from '../../domain/errors.js';
import { EVERY_TENANT, type TenantFilter } from '../../domain/tenant-scope.js';
import { IS_FINISHED } from '../../runs/run.entity.js';
import { ChangeBus } from '../change-bus.js';
import { logFormerAccess, purgeFormerAccess } from '../rows/former-access.js';
import { ACCESS_COLUMNS, ownedBy } from '../rows/run-row.js';
import { Backlog } from './backlog.js';
import { removeLogs } from './remove-logs.js';

const BATCH_RUNS = 200;

/**
 * A run disappears in one statement that also notes it in `erasures` and tells `GET /live`. What it logged can be too much
 * for one statement, and is then removed in batches; if that is interrupted, a sweep finishes it.
 */
@Injectable()
export class Erasure {
  private readonly pastRetention: Backlog;

  constructor(
    private readonly database: Database,
    private readonly bus: ChangeBus,
    private readonly settings: Settings,
  ) {
    this.pastRetention = new Backlog(database);
  }

  async eraseRun(tenant: TenantFilter, runId: string): Promise<void> {
    if ((await this.erase(tenant, [runId], inTenant(tenant))) > 0) return;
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
    for (let after = sql`true`; ;) {
      const runs = await this.database.reading(tenant).rows<{ id: string; created_at: Date }>(sql`
        SELECT id, created_at FROM runfeed.runs r WHERE ${condition} AND ${after} ORDER BY created_at, id LIMIT ${BATCH_RUNS}`);
      const last = runs.at(-1);
      if (!last) break;
      after = sql`(created_at, id) > (${last.created_at}::timestamptz, ${last.id}::uuid)`;
      total += await this.erase(
        tenant,
        runs.map(({ id }) => id),
        condition,
      );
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
    const isDue = sql`r.${raw(IS_FINISHED)} AND r.status_at < now() - make_interval(secs => ${days * 86_400})`;
    const ids = await this.pastRetention.take(isDue);
    // A finished run stays finished, and so stays due.
    const erased = ids.length > 0 && (await this.erase(EVERY_TENANT, ids, sql`true`, sql`SKIP LOCKED`)) > 0;
    return erased || !this.pastRetention.isEmpty;
  }

  /** Finishes one batch of interrupted erasures. Returns whether there may be more. */
  async resume(): Promise<boolean> {
    const rows = await this.database.rows<{ run_id: string }>(
      sql`SELECT run_id FROM runfeed.erasures LIMIT ${BATCH_RUNS}`,
    );
    await removeLogs(
      this.database.reading(EVERY_TENANT),
      rows.map((row) => row.run_id),
    );
    return rows.length === BATCH_RUNS;
  }

  /** Forgets one batch of who reached runs before. Returns whether there may be more. */
  forgetFormerAccess(): Promise<boolean> {
    return purgeFormerAccess(this.database.reading(EVERY_TENANT));
  }

  private async erase(
    tenant: TenantFilter,
    ids: string[],
    condition: Sql,
    ifLocked = sql``,
  ): Promise<number> {
    const rows = await this.database.writing(tenant).rows<{ run_id: string }>(sql`
      WITH former AS (
        DELETE FROM runfeed.runs WHERE id = ANY(ARRAY(
          SELECT r.id FROM runfeed.runs r WHERE r.id = ANY(${ids}::uuid[]) AND ${condition} ORDER BY r.id FOR UPDATE ${ifLocked}))
        RETURNING ${ACCESS_COLUMNS}, size
      ), ${logFormerAccess('erased')}
      INSERT INTO runfeed.erasures SELECT id FROM former RETURNING run_id, ${DURABLE_COMMIT}`);
    const runIds = rows.map((row) => row.run_id);
    this.bus.changedWithoutEvent(runIds);
    await removeLogs(this.database.reading(tenant), runIds);
    return runIds.length;
  }
}
