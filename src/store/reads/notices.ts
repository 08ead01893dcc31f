/** The activity log's events, for a consumer that picks entries first, and reads each only when it is about to pass it on. */
import sql from 'sql-template-tag';
import type { Queries } from '../../database/database.js';
import { cutByBytes, type Measured } from '../../database/paging.js';
import { inTenant } from '../../database/tenant-sql.js';
import { reaches, type Reach } from '../../domain/reach.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import { pendingPause } from '../../pauses/rules/pause-views.js';
import type { UsageFigure } from '../../wire.js';
import type { ActivityRange } from '../call-options.js';
import type { ActivityScan, Notice, NoticePage } from '../results.js';
import { IS_EVENT } from '../rows/former-access.js';
import { LISTED_COLUMNS, type ListedRun } from '../rows/listed-run.js';
import {
  IS_ACTIVE_PAUSE,
  PAUSE_BYTES,
  PAUSE_COLUMNS,
  toOptionalPause,
  type MaybePauseRow,
} from '../rows/pause-row.js';
import { LAST_EVENT, toRun, toRunAccess } from '../rows/run-row.js';

const SCAN_ROWS = 2_000;
const PAGE_BYTES = 512 * 1024;

export async function scanActivity(
  queries: Queries,
  tenant: TenantFilter,
  { after, upTo }: Required<ActivityRange>,
  eventTypes: readonly string[] | null,
): Promise<ActivityScan> {
  const isWanted = eventTypes ? sql`event_type = ANY(${eventTypes}::text[])` : sql`true`;
  const [{ positions, last }] = (await queries.rows(sql`
    SELECT coalesce(json_agg(position ORDER BY position) FILTER (WHERE is_event AND ${isWanted}), '[]') AS positions,
      CASE count(*) WHEN ${SCAN_ROWS} THEN max(position)::float8 END AS last
    FROM (
      SELECT position, event_type, ${IS_EVENT} AS is_event FROM runfeed.activity a
      WHERE position > ${after} AND position <= ${upTo} AND ${inTenant(tenant, 'a.tenant')}
      ORDER BY position LIMIT ${SCAN_ROWS}
    ) a`)) as [{ positions: number[]; last: number | null }];
  return { positions, position: last ?? upTo };
}

type Row = ListedRun &
  MaybePauseRow &
  Measured & { position: number; event_type: string; event_index: number; event_at: Date };

export async function readNotices(
  queries: Queries,
  tenant: TenantFilter,
  positions: readonly number[],
  { reach, agentName, figures }: { reach: Reach; agentName?: string; figures: readonly UsageFigure[] },
): Promise<NoticePage> {
  // OFFSET keeps each join a look-up. A pause that opened after the event has an entry of its own.
  const selection = sql`
    SELECT a.position::float8, a.event_type, a.sequence_index AS event_index, c.created_at AS event_at,
      ${LISTED_COLUMNS}, ${LAST_EVENT}, ${PAUSE_COLUMNS}, r.size + ${PAUSE_BYTES} AS bytes
    FROM unnest(${positions}::bigint[]) wanted (position)
    CROSS JOIN LATERAL (SELECT * FROM runfeed.activity a WHERE position = wanted.position AND ${IS_EVENT} OFFSET 0) a
    CROSS JOIN LATERAL (SELECT * FROM runfeed.runs WHERE id = a.run_id OFFSET 0) r
    CROSS JOIN LATERAL (
      SELECT created_at FROM runfeed.event_chunks WHERE run_id = r.id AND last_index >= a.sequence_index ORDER BY last_index LIMIT 1
    ) c
    LEFT JOIN LATERAL (
      SELECT * FROM runfeed.pauses p WHERE ${IS_ACTIVE_PAUSE} AND p.sequence_index <= a.sequence_index OFFSET 0
    ) p ON true
    WHERE ${inTenant(tenant)} AND ${agentName === undefined ? sql`true` : sql`r.agent_name = ${agentName}`}`;
  const rows = await queries.rows<Row>(cutByBytes(selection, 'position', PAGE_BYTES));

  const notices = new Map<number, Notice>();
  for (const row of rows) {
    if (!(await reaches(reach, toRunAccess(row)))) continue;
    const pause = toOptionalPause(row);
    notices.set(row.position, {
      event_type: row.event_type,
      sequence_index: row.event_index,
      created_at: row.event_at.toISOString(),
      run: toRun(row, figures),
      pause: pause ? pendingPause(pause, 'guest') : null,
    });
  }
  const last = rows.at(-1);
  return { notices, position: last?.has_next ? last.position : Math.max(0, ...positions) };
}
