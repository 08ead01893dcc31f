import sql from 'sql-template-tag';
import type { Queries } from '../../database/database.js';
import { recurring } from '../../database/kept-plans.js';
import { inTenant } from '../../database/tenant-sql.js';
import { RunNotFoundError } from '../../domain/errors.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import type { ViewContext } from '../../events/rules/event-views.js';
import { IS_ACTIVE_PAUSE, PAUSE_COLUMNS, toOptionalPause, type MaybePauseRow } from '../rows/pause-row.js';

export type ViewState = Omit<ViewContext, 'allowlist'>;

/** What the views of a run's events and of its active pause depend on. */
export async function readViewState(
  queries: Queries,
  tenant: TenantFilter,
  runId: string,
): Promise<ViewState> {
  const [row] = await queries.rows<{ tools: string[] } & MaybePauseRow>(
    recurring(sql`
      SELECT r.tools, ${PAUSE_COLUMNS} FROM runfeed.runs r LEFT JOIN runfeed.pauses p ON ${IS_ACTIVE_PAUSE}
      WHERE r.id = ${runId} AND ${inTenant(tenant)}`),
  );
  if (!row) throw new RunNotFoundError();
  return { tools: new Set(row.tools), activePause: toOptionalPause(row) };
}
