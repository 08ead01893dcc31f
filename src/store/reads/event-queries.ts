import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { Database } from '../../database/database.js';
import { tenantOrNull } from '../../database/tenant-sql.js';
import { RunNotFoundError } from '../../domain/errors.js';
import { LIMITS } from '../../domain/limits.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import type { RunStatus } from '../../domain/vocabulary.js';
import type { LoggedEvent } from '../../events/rules/stored-events.js';
import type { EventRange, LogPage } from '../results.js';
import { decodeChunk, type ChunkRow } from '../rows/event-chunk.js';

type LogRow = { status: RunStatus; last_sequence_index: number } & (ChunkRow | { lines: null });

@Injectable()
export class EventQueries {
  constructor(private readonly database: Database) {}

  async read(
    tenant: TenantFilter,
    runId: string,
    { after, limit, maxBytes, types }: EventRange,
  ): Promise<LogPage> {
    const upTo = types ? LIMITS.sequenceIndex : after + limit;
    // One chunk more than the limit, as the first may hold no wanted event after the cursor.
    const rows = await this.database.rows<LogRow>(sql`
      SELECT * FROM runfeed.read_events(${runId}, ${tenantOrNull(tenant)}, ${after}, ${upTo}, ${types ?? null}, ${limit + 1}, ${maxBytes})`);
    if (!rows[0]) throw new RunNotFoundError();

    const events: LoggedEvent[] = [];
    for (const row of rows) {
      if (row.lines === null || events.length === limit) break;
      for (const event of decodeChunk(row)) {
        if (
          event.sequence_index > after &&
          events.length < limit &&
          (!types || types.includes(event.event_type))
        )
          events.push(event);
      }
    }
    return { events, status: rows[0].status, lastIndex: rows[0].last_sequence_index };
  }
}
