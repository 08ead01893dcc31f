import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { Database } from '../../database/database.js';
import { RunNotFoundError } from '../../domain/errors.js';
import type { LoggedEvent } from '../../domain/events.js';
import { LIMITS } from '../../domain/limits.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import type { RunStatus } from '../../domain/wire.js';
import { decodeChunk, type ChunkRow } from '../rows/event-chunk.js';

export interface EventRange {
  /** Exclusive; -1 for the start. */
  after: number;
  limit: number;
  /** The page stops at the first chunk that takes it past this. */
  maxBytes: number;
  types?: string[];
}

/** Events, and where their run stood in the same snapshot. */
export interface LogPage {
  events: LoggedEvent[];
  status: RunStatus;
  lastIndex: number;
}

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
      SELECT * FROM runfeed.read_events(${runId}, ${tenant}, ${after}, ${upTo}, ${types ?? null}, ${limit + 1}, ${maxBytes})`);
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
