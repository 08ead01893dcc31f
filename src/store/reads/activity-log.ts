import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { coalesce } from '../../concurrency/coalesce.js';
import { Database } from '../../database/database.js';
import { cutByBytes, type Measured } from '../../database/paging.js';
import { inTenant } from '../../database/tenant-sql.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import type { StoredPause } from '../../pauses/rules/stored-pause.js';
import type { StoredRun } from '../../runs/run.entity.js';
import type { ActivityHead, TenantActivity } from '../results.js';
import { IS_EVENT } from '../rows/former-access.js';
import {
  IS_ACTIVE_PAUSE,
  PAUSE_BYTES,
  PAUSE_COLUMNS,
  toOptionalPause,
  type MaybePauseRow,
} from '../rows/pause-row.js';
import { RUN_COLUMNS, type AccessRow } from '../rows/run-row.js';

const NUMBERING_BATCH = 5_000;
const PAGE = { rows: 500, bytes: 512 * 1024 };

export interface ActivityEntry {
  position: number;
  event_type: string;
  sequence_index: number;
  /** Undefined once it is erased. */
  run: StoredRun | undefined;
  activePause: StoredPause | undefined;
  /** Only where the entry is no event, but a change or an erasure: the run's access before that. */
  former: AccessRow | undefined;
}

/**
 * Every lifecycle event, change of access or labels, and erasure, in one order that a cursor can follow. A number taken
 * before commit would let a reader pass a row that commits late, so rows are numbered afterwards, by one instance at a time.
 */
@Injectable()
export class ActivityLog {
  private lastKnownHead = 0;

  constructor(private readonly database: Database) {}

  /** Numbers whatever had committed before the call, and gives the last position. */
  readonly head = coalesce(async (): Promise<ActivityHead> => {
    const [head] = (await this.database.rows(sql`
      SELECT position::float8, cursor_key AS "cursorKey", EXISTS (SELECT FROM runfeed.activity WHERE position IS NULL) AS behind
      FROM runfeed.activity_head`)) as [ActivityHead & { behind: boolean }];
    while (head.behind) {
      const { position, numbered } = await this.numberBatch();
      head.position = position;
      head.behind = numbered === NUMBERING_BATCH;
    }
    this.lastKnownHead = head.position;
    return head;
  });

  /** The position itself, or the head if that comes first. */
  async atMost(position: number): Promise<number> {
    return position <= this.lastKnownHead ? position : Math.min(position, (await this.head()).position);
  }

  /** Which tenants have entries in a range of positions. */
  tenantsBetween(after: number, upTo: number): Promise<TenantActivity[]> {
    return this.database.rows(sql`
      SELECT nullif(tenant, '') AS tenant, max(position)::float8 AS position, count(*)::integer AS events
      FROM runfeed.activity WHERE position > ${after} AND position <= ${upTo} GROUP BY tenant`);
  }

  /** Entries with their runs as they stand now, and the position up to which that is all of them. */
  async read(
    tenant: TenantFilter,
    after: number,
    upTo: number,
  ): Promise<{ entries: ActivityEntry[]; position: number }> {
    type Row = StoredRun &
      MaybePauseRow &
      Measured & {
        position: number;
        event_type: string;
        event_index: number;
        is_erased: boolean;
        former: AccessRow | null;
      };
    const selection = sql`
      SELECT a.position::float8, a.event_type, a.sequence_index AS event_index, ${RUN_COLUMNS}, ${PAUSE_COLUMNS},
        r.id IS NULL AS is_erased, f.access AS former, coalesce(r.size, 0) + coalesce(f.size, 0) + ${PAUSE_BYTES} AS bytes
      FROM (
        SELECT * FROM runfeed.activity a WHERE a.position > ${after} AND a.position <= ${upTo} AND ${inTenant(tenant, 'a.tenant')}
        ORDER BY a.position LIMIT ${PAGE.rows}
      ) a LEFT JOIN runfeed.runs r ON r.id = a.run_id LEFT JOIN runfeed.pauses p ON ${IS_ACTIVE_PAUSE}
      LEFT JOIN LATERAL (
        SELECT access, size FROM runfeed.former_access WHERE NOT ${IS_EVENT} AND run_id = a.run_id AND sequence_index = a.sequence_index OFFSET 0
      ) f ON true`;
    const rows = await this.database.reading(tenant).rows<Row>(cutByBytes(selection, 'position', PAGE.bytes));
    const last = rows.at(-1);
    return {
      // An erased run's events stay for a while, and count towards a full page.
      entries: rows
        .filter((row) => !row.is_erased || row.former)
        .map((row) => ({
          position: row.position,
          event_type: row.event_type,
          sequence_index: row.event_index,
          run: row.is_erased ? undefined : row,
          activePause: toOptionalPause(row),
          former: row.former ?? undefined,
        })),
      position: last && (rows.length === PAGE.rows || last.has_next) ? last.position : upTo,
    };
  }

  private numberBatch(): Promise<{ position: number; numbered: number }> {
    return this.database.transaction(async (session) => {
      await session.rows(sql`SELECT FROM runfeed.activity_head FOR UPDATE`);
      // Only an erasure or a purge holds one of these rows, and it is about to delete it. Nothing else updates them, so their places hold.
      const [result] = (await session.rows(sql`
        WITH fresh AS (
          SELECT place, row_number() OVER (ORDER BY arrival) AS offset_ FROM (
            SELECT ctid AS place, arrival FROM runfeed.activity WHERE position IS NULL
            ORDER BY arrival LIMIT ${NUMBERING_BATCH} FOR UPDATE SKIP LOCKED) visible
        ), numbered AS (
          UPDATE runfeed.activity a SET position = (SELECT position FROM runfeed.activity_head) + fresh.offset_
          FROM fresh WHERE a.ctid = fresh.place
        )
        UPDATE runfeed.activity_head SET position = position + (SELECT count(*) FROM fresh)
        RETURNING position::float8, (SELECT count(*)::integer FROM fresh) AS numbered`)) as [
        { position: number; numbered: number },
      ];
      return result;
    });
  }
}
