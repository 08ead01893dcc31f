/** Puts runs in the past, and the rollups in a known state. */
import { UNSCOPED } from '../../src/domain/tenant-scope.js';
import { RunStore } from '../../src/store/run-store.js';
import { until } from '../support/until.js';

const MARK_QUARTERS = `INSERT INTO runfeed.stale_quarters (tenant, starts_at)
  SELECT DISTINCT tenant, date_bin('15 minutes', created_at, timestamptz 'epoch') FROM runfeed.runs`;

export const used = (cost_usd, input_tokens = 10, output_tokens = 3) => ({
  event_type: 'llm.completed',
  data: { input_tokens, output_tokens, cost_usd },
});

/** As if the run had been created then. `sql` is a service's. */
export function backdate({ sql }, runId, time) {
  return sql(
    `WITH moved AS (UPDATE runfeed.runs SET created_at = $2 WHERE id = $1 RETURNING tenant, created_at),
      readers AS (UPDATE runfeed.run_readers SET created_at = $2 WHERE run_id = $1)
    ${MARK_QUARTERS.replace('runfeed.runs', 'moved')}`,
    [runId, new Date(time)],
  );
}

/** Resolves once every quarter that has ended is rolled up. The service's own sweep may be at it too. */
export async function rollUp({ app, sql }) {
  const store = app.get(RunStore);
  const { position } = await store.getActivityHead(UNSCOPED);
  await until(async () => {
    while (await store.sweep(UNSCOPED, 'roll up runs'));
    const due = await sql(
      `SELECT FROM runfeed.rollup_cursor WHERE position < $1
      UNION ALL SELECT FROM runfeed.stale_quarters WHERE starts_at <= now() - interval '15 minutes'`,
      [position],
    );
    return due.length === 0;
  });
}

/** As the migration leaves them. */
export function dropRollups({ sql }) {
  return sql(`WITH dropped AS (DELETE FROM runfeed.rollups) ${MARK_QUARTERS}`);
}
