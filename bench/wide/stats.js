/** What statistics of 30 days cost with many runs stored, against a page of the run list. */
import assert from 'node:assert/strict';
import { startCluster } from '../../tools/postgres-cluster.js';
import { figure, printTable, progress, ratio, verdict } from '../report.js';
import { createDatabase, sql } from '../targets/database.js';
import { startRunfeed } from '../targets/runfeed-server.js';
import { httpDoor } from './http-door.js';
import { forEveryone, TENANT } from './people.js';
import { seed } from './scale.js';
import { timeInTurn } from './timing.js';

const PAGE = 100;
const MOST_PAGES = 20;

/**
 * All in one tenant, evenly over 29 days up to now, so that the last 30 days hold them in any zone. There are 20 agents, and a
 * third of the runs have a pause. One in 23 is shared with the member's group, and one in 101 has a label. Of the newest
 * hundredth, those with a pause still wait, and a tenth of the others are running.
 */
const runs = (count) => `
  INSERT INTO runfeed.runs (id, tenant, agent_name, status, owner_id, created_by, shared_with, labels, tools, last_pause_id,
    cancel_requested, last_sequence_index, size, input_tokens, output_tokens, cost_usd, created_at, updated_at, status_at, seen_at)
  SELECT id, '${TENANT}', 'agent-' || i % 20,
    CASE WHEN is_new AND i % 3 = 0 THEN 'waiting_approval' WHEN is_new AND i % 10 = 1 THEN 'running'
      WHEN i % 13 = 0 THEN 'error' WHEN i % 47 = 0 THEN 'cancelled' ELSE 'success' END,
    'user-' || i % 4999, 'worker', ARRAY[CASE WHEN i % 23 = 1 THEN 'group:reviewers' ELSE 'group:team-' || i % 199 END],
    CASE WHEN i % 101 = 0 THEN '{"plan": "gold"}' ELSE '{}' END::jsonb, '{}', CASE WHEN i % 3 = 0 THEN id END,
    false, 3, 850, 500 + i % 2000, 100 + i % 700, round((1 + i % 9973) * 0.0000031, 12), at, at, at, at
  FROM (
    SELECT i, ('00000000000070008000' || lpad(to_hex(i), 12, '0'))::uuid AS id, i > ${count} * 0.99 AS is_new,
      now() - (1 - i::float8 / ${count}) * interval '696 hours' AS at
    FROM generate_series(1, ${count}) i
  ) run;
  SELECT setseed(0.5);
  INSERT INTO runfeed.pauses (id, run_id, sequence_index, kind, content, exclude_owner, owner_at_pause, created_at, outcome, answered_at)
  SELECT id, id, 1, 'approval', '{"tool_calls":[]}', false, owner_id, created_at,
    CASE WHEN status = 'waiting_approval' THEN NULL WHEN random() < 0.1 THEN 'rejected' ELSE 'approved' END,
    CASE WHEN status <> 'waiting_approval' THEN created_at + exp(random() * 10) * interval '1 s' END
  FROM runfeed.runs WHERE last_pause_id IS NOT NULL;
  INSERT INTO runfeed.run_readers (run_id, reader, tenant, created_at)
  SELECT id, unnest(ARRAY['user:' || owner_id, 'user:' || created_by] || shared_with), tenant, created_at FROM runfeed.runs;
  INSERT INTO runfeed.stale_quarters (tenant, starts_at)
  SELECT DISTINCT tenant, date_bin('15 minutes', created_at, timestamptz 'epoch') FROM runfeed.runs ORDER BY 2 DESC`;

/** The sweep's own steps, without its rests. Gives the seconds that they took. */
async function rollUp(databaseUrl) {
  // These import the build, which `compare` does not need for the peers alone.
  const { NestFactory } = await import('@nestjs/core');
  const { RunfeedModule, RunStore, UNSCOPED } = await import('../../dist/src/index.js');
  const app = await NestFactory.createApplicationContext(RunfeedModule.forRoot({ databaseUrl }), {
    logger: ['error'],
  });
  const began = performance.now();
  const stale = `SELECT FROM runfeed.stale_quarters WHERE starts_at < now() - interval '15 minutes' LIMIT 1`;
  while (
    (await app.get(RunStore).sweep(UNSCOPED, 'roll up runs')) ||
    (await sql(databaseUrl, stale)).rowCount > 0
  );
  const tookS = (performance.now() - began) / 1000;
  await app.close();
  return tookS;
}

export async function stats(options) {
  const cluster = await startCluster();
  const databaseUrl = await createDatabase(cluster);
  const { servers, issueKey } = await startRunfeed({ databaseUrl });
  const [server] = servers;
  const door = await forEveryone(async (who) => httpDoor(server.url, await issueKey(who)));
  await server.stop();
  progress(`Storing ${figure(options.runs)} runs`);
  await seed(databaseUrl, runs(options.runs));
  progress('Rolling them up');
  const rollUpS = await rollUp(databaseUrl);
  await server.start();

  const cases = [
    ['administrator', 'UTC', {}, 'has a goal'],
    ['administrator', 'America/New_York', { time_zone: 'America/New_York' }, 'has a goal'],
    ['administrator', 'Asia/Kathmandu', { time_zone: 'Asia/Kathmandu' }, 'has a goal'],
    ['administrator', 'One agent', { agent_name: 'agent-7' }],
    ['administrator', 'One label', { label: 'plan:gold' }],
    ['administrator', 'Failed runs', { status: 'error' }],
    ['member', 'UTC', {}],
  ];
  const page = async () =>
    assert.equal((await door.administrator.listRuns({ limit: PAGE })).items.length, PAGE);
  const rows = [];
  for (const [role, name, query, hasGoal] of cases) {
    const ask = () => door[role].getStats({ group_by: ['agent_name', 'day'], ...query });
    const { total } = await ask();
    if (hasGoal) assert.equal(total.runs, options.runs);
    const [pageMs, statsMs] = await timeInTurn(name, [[page], [ask]], options);
    const pages = statsMs / pageMs;
    const judged = hasGoal ? `, ${verdict(pages <= MOST_PAGES)}` : '';
    rows.push([role, name, figure(total.runs), figure(statsMs), figure(pageMs), ratio(pages) + judged]);
  }
  const times = ['By agent and day, ms', `A page of ${PAGE}, ms`, `Ratio (at most ${MOST_PAGES}x)`];
  printTable(['Caller', 'Zone or filter', 'Runs counted', ...times], rows);
  console.log(`\nBuilding the rollups from nothing took ${figure(rollUpS)} s of work.`);
  await server.stop();
  await cluster.stop();
}
