import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { Database, type Queries } from '../../database/database.js';
import { cutByBytes, readPage } from '../../database/paging.js';
import { inTenant } from '../../database/tenant-sql.js';
import { RunNotFoundError } from '../../domain/errors.js';
import { memberOf } from '../../domain/json.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import { asOpened } from '../../pauses/rules/pause-transitions.js';
import type { StoredPause } from '../../pauses/rules/stored-pause.js';
import type { StoredRun } from '../../runs/run.entity.js';
import type { Page, PageQuery } from '../../wire.js';
import type { RunState } from '../results.js';
import {
  extraWeight,
  IS_ACTIVE_PAUSE,
  IS_OVERDUE,
  PAUSE_BYTES,
  PAUSE_COLUMNS,
  toOptionalPause,
  toPause,
  toTrailPause,
  type MaybePauseRow,
  type PauseRow,
  type TrailRow,
} from '../rows/pause-row.js';
import { RUN_COLUMNS } from '../rows/run-row.js';
import { readLog } from './history.js';

export async function readPause(queries: Queries, pauseId: string | null): Promise<StoredPause> {
  const [row] = await queries.rows<PauseRow>(
    sql`SELECT ${PAUSE_COLUMNS} FROM runfeed.pauses p WHERE p.id = ${pauseId}`,
  );
  if (!row) throw new RunNotFoundError();
  return toPause(row);
}

/** A pause as it was when it opened, for the repeat of that request. Its event has the approvers that it had then. */
export async function readOpenedPause(
  queries: Queries,
  tenant: TenantFilter,
  pauseId: string | null,
): Promise<StoredPause> {
  const pause = await readPause(queries, pauseId);
  const range = { after: pause.sequence_index - 1, limit: 1, maxBytes: 1 };
  const [opening] = (await readLog(queries, tenant, pause.run_id, range)).events;
  if (!opening) throw new RunNotFoundError();
  const approvers = JSON.parse(memberOf(opening.json, 'approvers')?.text ?? 'null') as string[] | null;
  return asOpened(pause, approvers);
}

type StoredState = Omit<RunState, 'run'> & { run: StoredRun };

export async function readState(queries: Queries, tenant: TenantFilter, runId: string): Promise<StoredState> {
  const [row] = await queries.rows<StoredRun & { tools: string[] } & MaybePauseRow>(sql`
    SELECT ${RUN_COLUMNS}, r.tools, ${PAUSE_COLUMNS}
    FROM runfeed.runs r LEFT JOIN runfeed.pauses p ON ${IS_ACTIVE_PAUSE}
    WHERE r.id = ${runId} AND ${inTenant(tenant)}`);
  if (!row) throw new RunNotFoundError();
  return { run: row, tools: new Set(row.tools), activePause: toOptionalPause(row) };
}

@Injectable()
export class PauseQueries {
  constructor(private readonly database: Database) {}

  state(tenant: TenantFilter, runId: string): Promise<StoredState> {
    return readState(this.database.reading(tenant), tenant, runId);
  }

  /** A run's pauses, oldest first. The caller has checked the run's tenant. */
  trail<Item>(
    tenant: TenantFilter,
    runId: string,
    query: PageQuery,
    toItem: (pause: StoredPause) => Item,
  ): Promise<Page<Item>> {
    const following = (index: number, limit: number) => sql`
      SELECT ${PAUSE_COLUMNS}, ${IS_OVERDUE} AS overdue, ${PAUSE_BYTES} AS bytes
      FROM runfeed.pauses p WHERE p.run_id = ${runId} AND p.sequence_index > ${index}::bigint
      ORDER BY p.sequence_index LIMIT ${limit}`;
    return readPage<TrailRow, Item>(query, {
      fetch: (after, limit) =>
        this.database
          .reading(tenant)
          .rows(cutByBytes(following(after?.position ?? -1, limit), 'pause_sequence_index')),
      keysetOf: (row) => ({ position: row.pause_sequence_index, id: row.pause_id }),
      extraWeight,
      toItem: (row) => toItem(toTrailPause(row)),
    });
  }
}
