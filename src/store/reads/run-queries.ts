import { Injectable } from '@nestjs/common';
import sql, { type Sql } from 'sql-template-tag';
import { batchByKey } from '../../concurrency/batch-by-key.js';
import { BriefCache } from '../../concurrency/brief-cache.js';
import { Database } from '../../database/database.js';
import { recurring } from '../../database/kept-plans.js';
import { RunNotFoundError } from '../../domain/errors.js';
import { isGuest, reaches, type Reach, type RunAccess } from '../../domain/reach.js';
import { isInTenant, type TenantFilter } from '../../domain/tenant-scope.js';
import type { StoredRun } from '../../runs/run.entity.js';
import { ChangeBus } from '../change-bus.js';
import type { RunHead } from '../results.js';
import {
  ACCESS_COLUMNS,
  copyOf,
  LAST_EVENT,
  RUN_COLUMNS,
  toRunAccess,
  upToDate,
  type AccessRow,
} from '../rows/run-row.js';
import { opaque } from './sql-parts.js';

/** OFFSET keeps it a look-up for each id, however many the plan expected. */
const runsById = (columns: Sql, ids: readonly string[]) =>
  recurring(sql`
    SELECT found.* FROM unnest(${opaque(ids, 'uuid[]')}) known (id),
      LATERAL (SELECT ${columns} FROM runfeed.runs r WHERE r.id = known.id OFFSET 0) found`);

/** Runs by id. */
@Injectable()
export class RunQueries {
  private readonly load = batchByKey<StoredRun>(
    (row) => row.id,
    (ids) => this.database.rows(runsById(RUN_COLUMNS, ids)),
  );

  private readonly loadAccess = batchByKey<AccessRow>(
    (row) => row.id,
    (ids) => this.database.rows(runsById(ACCESS_COLUMNS, ids)),
  );

  private readonly access = new BriefCache(async (runId) => {
    const row = await this.loadAccess(runId);
    return row && toRunAccess(row);
  });

  constructor(
    private readonly database: Database,
    bus: ChangeBus,
  ) {
    bus.accessChanges$.subscribe((runId) => this.access.forget(runId));
  }

  async get(tenant: TenantFilter, runId: string): Promise<StoredRun> {
    const row = await this.load(runId);
    if (!row || !isInTenant(tenant, row.tenant)) throw new RunNotFoundError();
    return row;
  }

  /** The run's access fields, if the caller reaches it. A yes may be a moment old; a no, or "only as a guest", never is. */
  async getReached(tenant: TenantFilter, runId: string, reach: Reach): Promise<RunAccess> {
    const cached = await this.access.get(runId);
    if (!cached || !isInTenant(tenant, cached.tenant_id)) throw new RunNotFoundError();
    if (!isGuest(reach, cached) && (await reaches(reach, cached))) return cached;
    const fresh = await this.access.reload(runId);
    if (fresh && (await reaches(reach, fresh))) return fresh;
    throw new RunNotFoundError();
  }

  /** Spares the first requests about a new run their look-up. */
  noteNew(run: StoredRun): void {
    this.access.set(run.id, toRunAccess(copyOf(run)));
  }

  /** Where each of these runs stands, in one query. Erased runs are left out. */
  async heads(runIds: string[]): Promise<Map<string, RunHead>> {
    const rows = await this.database.rows<StoredRun>(
      runsById(sql`id, status, last_sequence_index, updated_at, ${LAST_EVENT}`, runIds),
    );
    return new Map(rows.map((row) => [row.id, upToDate(row)]));
  }
}
