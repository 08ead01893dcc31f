import { Injectable } from '@nestjs/common';
import sql, { join, raw } from 'sql-template-tag';
import { Database, type Queries } from '../../database/database.js';
import { COUNTS } from '../../stats/rollup.entity.js';
import { blockAt, QUARTER_S, SPANS_S } from '../../stats/rules/cover.js';
import { USAGE_FIGURES } from '../../wire.js';
import { IS_EVENT } from '../rows/former-access.js';
import {
  blockOf,
  COUNTED_COLUMNS,
  FIGURE_COLUMNS,
  figuresOf,
  instants,
  SUMS,
  USAGE_COLUMNS,
} from './sums.js';

const BATCH = { entries: 10_000, quarters: 64, runs: 10_000 };
/** A quarter with more runs than a batch is counted in this many statements, so that each fits in the timeout. */
const SLICES = 60;

/** A quarter that is still filling would be stale again at once. */
const HAS_ENDED = raw(`starts_at <= now() - interval '${QUARTER_S} seconds'`);

const ADD_TO_ROLLUP = raw(
  [
    ...[...COUNTS, ...USAGE_FIGURES].map((column) => `${column} = u.${column} + excluded.${column}`),
    `answer_times = coalesce(u.answer_times, '') || coalesce(excluded.answer_times, '')`,
  ].join(', '),
);

/** Of one tenant, in milliseconds since 1970. */
interface Block {
  tenant: string;
  start: number;
}

/**
 * Keeps the rollups, off the path of any write. A quarter's rollups are right unless it is in `stale_quarters`, or one of its
 * runs has an event past the cursor. Each step keeps that true in one transaction, so a request can trust it at any moment.
 */
@Injectable()
export class Rollups {
  constructor(private readonly database: Database) {}

  /** Does one batch, unless another instance is. Returns whether there may be more. */
  async advance(): Promise<boolean> {
    const due = await this.database.rows(sql`
      SELECT FROM runfeed.rollup_cursor c, runfeed.activity_head h
      WHERE c.position < h.position OR EXISTS (SELECT FROM runfeed.stale_quarters WHERE ${HAS_ENDED})`);
    if (due.length === 0) return false;
    return this.database.transaction(async (session) => {
      const locked = await session.rows(
        sql`SELECT set_config('jit', 'off', true) FROM runfeed.rollup_cursor FOR UPDATE SKIP LOCKED`,
      );
      if (locked.length === 0) return false;
      const isBehind = await followActivity(session);
      const { quarters, isLarge } = await takeStaleQuarters(session);
      if (quarters.length > 0) await recount(session, quarters, isLarge ? SLICES : 1);
      return isBehind || quarters.length > 0;
    });
  }
}

/**
 * Marks the quarters of the runs that have had events, and moves the cursor. Returns whether it is still behind. No rollup
 * depends on access, labels or the answers of a pause that still waits, and an erasure marks its own quarter.
 */
async function followActivity(session: Queries): Promise<boolean> {
  const [step] = await session.rows<{ is_behind: boolean }>(sql`
    WITH step AS (
      SELECT c.position AS after, least(h.position, c.position + ${BATCH.entries}) AS up_to, h.position AS head
      FROM runfeed.rollup_cursor c, runfeed.activity_head h
    ), marked AS (
      INSERT INTO runfeed.stale_quarters (tenant, starts_at)
      SELECT * FROM (
        SELECT DISTINCT r.tenant, ${blockOf('r.created_at', QUARTER_S)} AS starts_at FROM (
          SELECT DISTINCT run_id FROM runfeed.activity a
          WHERE position > (SELECT after FROM step) AND position <= (SELECT up_to FROM step) AND ${IS_EVENT}
        ) a, LATERAL (SELECT tenant, created_at FROM runfeed.runs WHERE id = a.run_id OFFSET 0) r OFFSET 0
      ) q WHERE NOT EXISTS (SELECT FROM runfeed.stale_quarters s WHERE s.tenant = q.tenant AND s.starts_at = q.starts_at OFFSET 0)
    )
    UPDATE runfeed.rollup_cursor SET position = up_to FROM step RETURNING up_to < head AS is_behind`);
  return step?.is_behind === true;
}

const rowsOf = (blocks: Block[]) =>
  sql`unnest(${blocks.map(({ tenant }) => tenant)}::text[], ${instants(blocks.map(({ start }) => start))}) b (tenant, starts_at)`;

/** The blocks of that span that hold these, each once. */
function enclosing<Given extends Block>(blocks: Given[], spanS: number): Given[] {
  const widened = blocks.map((block) => ({ ...block, start: blockAt(block.start, spanS) }));
  return [...new Map(widened.map((block) => [`${block.start} ${block.tenant}`, block])).values()];
}

/** Those that have been stale longest. Their marks go first: a change that the recount then misses leaves one that was not seen. */
async function takeStaleQuarters(session: Queries): Promise<{ quarters: Block[]; isLarge: boolean }> {
  const marks = await session.rows<Block & { runs: number }>(sql`
    SELECT tenant, date_part('epoch', starts_at) * 1000 AS start, (
      SELECT count(*)::integer FROM (
        SELECT FROM runfeed.runs r WHERE r.tenant = s.tenant AND r.created_at >= s.starts_at
          AND r.created_at < s.starts_at + make_interval(secs => ${QUARTER_S}) LIMIT ${BATCH.runs + 1}) r
    ) AS runs
    FROM (SELECT * FROM runfeed.stale_quarters WHERE ${HAS_ENDED} ORDER BY id LIMIT ${BATCH.quarters}) s ORDER BY id`);
  let runs = 0;
  const quarters = enclosing(marks, QUARTER_S).filter(
    (mark, at) => (runs += mark.runs) <= BATCH.runs || at === 0,
  );
  if (quarters.length > 0) await session.rows(deleteAmong('stale_quarters', quarters));
  return { quarters, isLarge: quarters.some((quarter) => quarter.runs > BATCH.runs) };
}

/** By address, so that no estimate can turn it into a scan of the table. Only the holder of the cursor changes these rows. */
function deleteAmong(table: 'stale_quarters' | 'rollups', blocks: Block[], spanS?: number) {
  const keys = [
    sql`tenant = b.tenant AND starts_at = b.starts_at`,
    ...(spanS ? [sql`span_s = ${spanS}`] : []),
  ];
  return sql`
    DELETE FROM runfeed.${raw(table)} WHERE ctid = ANY(ARRAY(
      SELECT x.address FROM ${rowsOf(blocks)},
        LATERAL (SELECT ctid AS address FROM runfeed.${raw(table)} WHERE ${join(keys, ' AND ')} OFFSET 0) x))`;
}

/** Counts the quarters from their runs, and then each longer block from the shorter ones. */
async function recount(session: Queries, quarters: Block[], slices: number): Promise<void> {
  const insert = sql`INSERT INTO runfeed.rollups AS u (span_s, tenant, starts_at, agent_name, ${FIGURE_COLUMNS})`;
  const after = (seconds: number) => sql`b.starts_at + make_interval(secs => ${seconds})`;

  await session.rows(deleteAmong('rollups', quarters, QUARTER_S));
  for (let from = 0; from < QUARTER_S; from += QUARTER_S / slices) {
    const runs = sql`
      SELECT r.* FROM ${rowsOf(quarters)}, LATERAL (
        SELECT ${COUNTED_COLUMNS}, ${USAGE_COLUMNS} FROM runfeed.runs r WHERE r.tenant = b.tenant AND r.status <> 'running'
          AND r.created_at >= ${after(from)} AND r.created_at < ${after(from + QUARTER_S / slices)} OFFSET 0) r`;
    await session.rows(sql`
      ${insert} SELECT ${QUARTER_S}::integer, tenant, ${blockOf('starts_at', QUARTER_S)}, agent_name, ${SUMS}
      FROM (${figuresOf(runs)}) f GROUP BY 2, 3, 4
      ON CONFLICT (span_s, tenant, starts_at, agent_name) DO UPDATE SET ${ADD_TO_ROLLUP}`);
  }

  for (const [level, spanS] of SPANS_S.slice(1).entries()) {
    const blocks = enclosing(quarters, spanS);
    await session.rows(deleteAmong('rollups', blocks, spanS));
    await session.rows(sql`
      ${insert} SELECT ${spanS}::integer, b.tenant, b.starts_at, agent_name, ${SUMS} FROM ${rowsOf(blocks)}, LATERAL (
        SELECT agent_name, ${FIGURE_COLUMNS} FROM runfeed.rollups
        WHERE span_s = ${SPANS_S[level]} AND tenant = b.tenant AND starts_at >= b.starts_at AND starts_at < ${after(spanS)} OFFSET 0
      ) f GROUP BY 2, 3, 4`);
  }
}
