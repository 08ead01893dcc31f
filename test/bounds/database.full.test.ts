import { approval, delta, outcome, USER_SCOPES } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';
import { connect } from '../support/postgres.js';
import { serve } from '../support/service.js';
import { range, until } from '../support/until.js';

const keep = useCleanup(afterEach);
let database, service, admin, noisy;

beforeEach(async () => {
  database = await keep(createDatabase());
  service = await keep(serve({ statementTimeoutS: 60 }, { database }));
  admin = await keep(connect(database.url));
  noisy = await service.root.issue({ scopes: [...USER_SCOPES, 'runs:erase'] });
});

test("one tenant's stuck reads and writes leave connections for another's, and for its own appends and answers", async () => {
  const neighbour = await service.root.issue({ tenant_id: 'neighbour' });
  const lockedRuns = await Promise.all(range(20).map(() => noisy.startRun()));
  const holder = await keep(connect(database.url));
  for (const runId of lockedRuns) await holder.lockRun(runId);
  // Stands for a slow query: this tenant's history waits for the holder.
  await admin.sql(`ALTER FUNCTION runfeed.read_events RENAME TO read_events_now`);
  const [{ signature, result, names }] = await admin.sql(`
    SELECT pg_get_function_arguments(oid) AS signature, pg_get_function_result(oid) AS result, array_to_string(proargnames[:pronargs], ',') AS names
    FROM pg_proc WHERE proname = 'read_events_now'`);
  await admin.sql(`CREATE FUNCTION runfeed.read_events(${signature}) RETURNS ${result} LANGUAGE sql AS $$
    SELECT FROM runfeed.runs WHERE id = of_run FOR SHARE; SELECT * FROM runfeed.read_events_now(${names}) $$`);

  await neighbour.ok('GET', '/me');
  const stuck = lockedRuns.flatMap((runId) => [
    noisy.get(`/runs/${runId}/events`),
    noisy.post(`/runs/${runId}/cancel`),
  ]);
  await until(async () => (await admin.lockWaits()) === 4);
  for (const api of [neighbour, noisy]) {
    const runId = await api.startRun();
    await api.append(runId, delta('x'));
    await api.ok('POST', `/runs/${runId}/heartbeat`);
    await api.approve(runId, await api.pause(runId));
  }
  const runId = await neighbour.startRun();
  await neighbour.ok('POST', `/runs/${runId}/cancel`);
  expect(await neighbour.history(runId)).toHaveLength(2);
  expect(await admin.lockWaits()).toBe(4);

  await holder.sql('ROLLBACK');
  expect(new Set((await Promise.all(stuck)).map(outcome))).toEqual(new Set(['200']));
});

test('erasing a long run reads each index entry about once, even while a snapshot keeps the dead ones', async () => {
  const [runId, rows] = [await noisy.startRun(), 10_000];
  await noisy.pause(runId, approval());
  const series = `FROM generate_series(2, ${rows}) n`;
  await admin.sql(`
    INSERT INTO runfeed.event_chunks (run_id, first_index, last_index, created_at, lines) SELECT '${runId}', n, n, now(), 'x' ${series};
    INSERT INTO runfeed.receipts SELECT '${runId}', decode(md5(n::text), 'hex'), '', false, '{}' ${series};
    INSERT INTO runfeed.activity (run_id, sequence_index, tenant, event_type, position) SELECT '${runId}', n, 'acme', 'run.paused', n + 100 ${series};
    INSERT INTO runfeed.pauses (id, run_id, sequence_index, kind, content, exclude_owner, owner_at_pause, created_at)
    SELECT gen_random_uuid(), '${runId}', n, 'paused', '{}', false, 'owner', now() ${series}`);
  const dump = await keep(connect(database.url));
  await dump.sql('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');

  expect(outcome(await noisy.delete(`/runs/${runId}`))).toBe('204');
  for (const table of ['event_chunks', 'receipts', 'activity', 'pauses']) {
    const { read } = await until(async () => {
      const [stats] = await admin.sql(
        `
        SELECT n_tup_del::integer AS deleted, (seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i WHERE i.relid = t.relid))::integer AS read
        FROM pg_stat_user_tables t WHERE relname = $1`,
        [table],
      );
      return stats.deleted >= rows - 1 && stats;
    });
    // Starting each batch from the first row would read ten times as many, or more.
    expect([table, read < 6 * rows]).toEqual([table, true]);
    // The erasure's own entry stays, for followers.
    expect(await admin.sql(`SELECT FROM runfeed.${table}`)).toHaveLength(table === 'activity' ? 1 : 0);
  }
});
