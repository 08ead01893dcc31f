/** What a page of the run list or of the inbox costs with many runs stored, against few. */
import assert from 'node:assert/strict';
import { startCluster } from '../../tools/postgres-cluster.js';
import { figure, printTable, progress, ratio, verdict } from '../report.js';
import { createDatabase, sql } from '../targets/database.js';
import { startRunfeed } from '../targets/runfeed-server.js';
import { approval, newRun } from './fixtures.js';
import { httpDoor } from './http-door.js';
import { forEveryone, READERS, TENANT } from './people.js';
import { timeInTurn } from './timing.js';

export const FEW_RUNS = 10_000;
const PAGE = 100;
export const MOST_GROWTH = 2;
const LISTS = { 'Run list': 'listRuns', Inbox: 'listPending' };

const SECONDARY_INDEXES = `
  SELECT indexname, indexdef FROM pg_indexes
  WHERE schemaname = 'runfeed' AND tablename IN ('runs', 'run_readers', 'pauses')
    AND indexname NOT IN (SELECT conname FROM pg_constraint)`;

/**
 * Copies the one stored run and its pause. Of 20 copies, 16 are in the tenant, one is the owner's and one is shared
 * with the member's group. A quarter are paused, so that everybody's inbox fills a page. Lists read no events.
 */
const copies = (count) => `
  INSERT INTO runfeed.runs (id, tenant, agent_name, status, owner_id, created_by, shared_with, labels, tools,
    last_pause_id, cancel_requested, last_sequence_index, size, created_at, updated_at, status_at, seen_at)
  SELECT id, CASE WHEN i % 20 < 16 THEN '${TENANT}' ELSE 'tenant-' || i % 97 END, 'agent-' || i % 7,
    CASE WHEN paused THEN status ELSE 'success' END,
    CASE WHEN i % 20 = 0 THEN 'alice' ELSE 'user-' || i % 4999 END, created_by,
    ARRAY[CASE WHEN i % 20 = 1 THEN 'group:reviewers' ELSE 'group:team-' || i % 199 END], labels, tools,
    CASE WHEN paused THEN id END, false, last_sequence_index, size, at, at, at, at
  FROM (SELECT status, created_by, labels, tools, last_sequence_index, size FROM runfeed.runs) model, (
    SELECT i, ('00000000000070008000' || lpad(to_hex(i), 12, '0'))::uuid AS id, i / 20 % 4 = 0 AS paused,
      now() - (${count} - i) * interval '1 s' AS at
    FROM generate_series(1, ${count} - 1) i
  ) copy;
  INSERT INTO runfeed.pauses (id, run_id, sequence_index, kind, content, exclude_owner, owner_at_pause, created_at)
  SELECT r.id, r.id, p.sequence_index, p.kind, p.content, false, r.owner_id, r.status_at
  FROM runfeed.runs r, runfeed.pauses p WHERE r.last_pause_id = r.id;
  INSERT INTO runfeed.run_readers (run_id, reader, tenant, created_at, paused_at)
  SELECT id, unnest(ARRAY['user:' || owner_id, 'user:' || created_by] || shared_with), tenant, created_at,
    CASE WHEN last_pause_id IS NOT NULL THEN status_at END
  FROM runfeed.runs WHERE id NOT IN (SELECT run_id FROM runfeed.run_readers)`;

/** Indexes are built afterwards and foreign keys go unchecked, only to save minutes. */
export async function seed(databaseUrl, inserts) {
  const { rows: indexes } = await sql(databaseUrl, SECONDARY_INDEXES);
  const statements = [
    "SET session_replication_role = replica; SET maintenance_work_mem = '512MB'",
    ...indexes.map(({ indexname }) => `DROP INDEX runfeed.${indexname}`),
    inserts,
    ...indexes.map(({ indexdef }) => indexdef),
  ];
  await sql(databaseUrl, statements.join(';'));
  await sql(databaseUrl, 'VACUUM ANALYZE');
  await sql(databaseUrl, 'CHECKPOINT');
}

async function startSite(cluster, count) {
  progress(`Storing ${figure(count)} runs`);
  const databaseUrl = await createDatabase(cluster);
  const { servers, issueKey } = await startRunfeed({ databaseUrl });
  const [server] = servers;
  const door = await forEveryone(async (who) => httpDoor(server.url, await issueKey(who)));
  await door.worker.pause(await newRun(door), approval());
  await server.stop();
  await seed(databaseUrl, copies(count));
  return { server: await server.start(), door };
}

export async function scale(options) {
  const cluster = await startCluster();
  const sites = [await startSite(cluster, FEW_RUNS), await startSite(cluster, options.runs)];
  const rows = [];
  for (const [list, method] of Object.entries(LISTS)) {
    for (const role of READERS) {
      const page = async (door) =>
        assert.equal((await door[role][method]({ limit: PAGE })).items.length, PAGE);
      const [few, many] = await timeInTurn(
        list,
        sites.map(({ door }) => [page, door]),
        options,
      );
      rows.push([
        list,
        role,
        figure(few),
        figure(many),
        `${ratio(many / few)}, ${verdict(many / few <= MOST_GROWTH)}`,
      ]);
    }
  }
  const sizes = [FEW_RUNS, options.runs].map((count) => `${figure(count)} runs, ms`);
  printTable([`A page of ${PAGE}`, 'Caller', ...sizes, `Growth (at most ${MOST_GROWTH}x)`], rows);
  for (const { server } of sites) await server.stop();
  await cluster.stop();
}
