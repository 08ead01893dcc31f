/** What a page of the audit trail costs with many runs stored, against few, and what an export of them all holds in memory. */
import assert from 'node:assert/strict';
import { startCluster } from '../../tools/postgres-cluster.js';
import { figure, printTable, progress, ratio, verdict } from '../report.js';
import { createDatabase } from '../targets/database.js';
import { bearer, startRunfeed } from '../targets/runfeed-server.js';
import { PEOPLE, TENANT } from './people.js';
import { FEW_RUNS, MOST_GROWTH, seed } from './scale.js';
import { timeInTurn } from './timing.js';

const PAGE = 100;
const END = Date.UTC(2026, 0, 1);
const before = (seconds) => new Date(END - seconds * 1000).toISOString();
const after = (days) => before(-days * 86_400);

/** A common value matches over half of the pauses, a rare one ten of them however many there are, and an absent one none. */
const FILTERS = {
  answered_by: ['Dana@Example.com', 'rare@example.com', 'nobody'],
  outcome: ['approved', 'cancelled', 'expired'],
  kind: ['approval', 'client_tool', 'input'],
  agent_name: ['billing', 'rare', 'none'],
  tool: ['refund', 'rare', 'none'],
  answered_after: [before(365 * 86_400), after(1), after(3)],
  answered_before: [before(1_000), '2020-01-02', '2019-01-01'],
};
const SEARCHES = [
  ['none', '', {}],
  ...Object.entries(FILTERS).flatMap(([name, values]) =>
    ['common', 'rare', 'absent'].map((rarity, at) => [name, rarity, { [name]: values[at] }]),
  ),
];

/**
 * A run a second, each with one decision that took up to 10 minutes. Of 20 runs, 16 are in the tenant and one is shared with
 * the member's group. One in seven has a second tool, and one in eleven a second approver. The rare ones are spread evenly,
 * and the ten oldest are from 2020; the member reaches both.
 */
const decisions = (count) => `
  CREATE TEMPORARY VIEW seed AS
  SELECT i, ('00000000000070008000' || lpad(to_hex(i), 12, '0'))::uuid AS id, rare, i % 7 = 0 AS two_tools, i % 11 = 0 AS two_people,
    CASE WHEN i % 20 < 16 OR rare THEN '${TENANT}' ELSE 'tenant-' || i % 97 END AS tenant,
    CASE WHEN rare THEN 'rare' WHEN i % 3 > 0 THEN 'billing' ELSE 'agent-' || i % 13 END AS agent,
    CASE WHEN rare THEN 'rare' WHEN i % 3 < 2 THEN 'refund' ELSE 'tool-' || i % 17 END AS tool,
    CASE WHEN rare THEN 'rare' WHEN i % 9 < 6 THEN 'dana' ELSE 'user-' || i % 499 END || '@example.com' AS person,
    CASE WHEN i % 20 = 1 OR rare OR i <= 10 THEN 'group:reviewers' ELSE 'group:team-' || i % 199 END AS team,
    CASE WHEN i <= 10 THEN '2020-01-01Z' ELSE '${before(0)}'::timestamptz - (${count} - i) * interval '1 s' END AS at
  FROM generate_series(1, ${count}) i, LATERAL (SELECT i % (${count} / 10) = 500 AS rare) rarity;
  INSERT INTO runfeed.runs (id, tenant, agent_name, status, owner_id, created_by, shared_with, labels, tools,
    cancel_requested, last_sequence_index, size, created_at, updated_at, status_at, seen_at)
  SELECT id, tenant, agent, 'success', 'user-' || i % 4999, 'worker', ARRAY[team], '{}', '{}', false, 4, 830, at, at, at, at FROM seed;
  INSERT INTO runfeed.run_readers (run_id, reader, tenant, created_at)
  SELECT id, unnest(ARRAY['user:' || owner_id, 'user:' || created_by] || shared_with), tenant, created_at FROM runfeed.runs;
  INSERT INTO runfeed.pauses (id, run_id, sequence_index, kind, content, exclude_owner, owner_at_pause, created_at,
    outcome, answer, answered_by, answered_at, tenant, agent_name, tool, other_tools)
  SELECT id, id, 1, CASE WHEN rare THEN 'client_tool' ELSE 'approval' END,
    format('{"tool_calls":[%s],"question":null,"options":null,"reason":null,"message":null}', concat_ws(',',
      format(call, tool, i), CASE WHEN two_tools THEN format(call, 'notify', i) END)),
    false, 'user-' || i % 4999, at, CASE WHEN rare THEN 'cancelled' ELSE 'approved' END,
    format('{%s,"answered_by_name":"Dana Scully"%s}', calls, CASE WHEN two_people THEN
      format(',"votes":[%s,%s]', format(vote, 'first@example.com', calls), format(vote, person, calls)) END),
    person, CASE WHEN rare THEN '${after(2)}' ELSE at + i % 600 * interval '1 s' END, tenant, agent, tool,
    CASE WHEN two_tools THEN '{notify}'::text[] END
  FROM seed, (SELECT
    '{"id":"call-%1$s","name":"%1$s","params":{"order":"A-%2$s","amount":40},"target":"server","editable":false}' AS call,
    '"calls":[{"approved":true,"reason":"Within policy"},{"approved":true,"reason":null}]' AS calls,
    '{"answered_by":"%s","answered_with_key_id":null,"key_issued_by":null,"answered_at":"${before(0)}",%s}' AS vote) parts;
  INSERT INTO runfeed.pause_terms SELECT id, runfeed.terms_of(other_tools, answer, answered_by), tenant, created_at
  FROM runfeed.pauses WHERE other_tools IS NOT NULL OR answer LIKE '%votes%'`;

async function startSite(cluster, count) {
  progress(`Storing ${figure(count)} runs, each with a decision`);
  const databaseUrl = await createDatabase(cluster);
  const { servers, issueKey } = await startRunfeed({ databaseUrl });
  const [server] = servers;
  const auditing = (who) => issueKey({ ...who, scopes: [...who.scopes, 'runs:audit'] });
  const keys = {
    administrator: await auditing(PEOPLE.administrator),
    member: await auditing(PEOPLE.member),
    operator: await auditing({ ...PEOPLE.administrator, tenant_id: undefined, all_tenants: true }),
  };
  await server.stop();
  await seed(databaseUrl, decisions(count));
  await server.start();
  async function search(role, query) {
    const response = await fetch(`${server.url}/pauses?${new URLSearchParams(query)}`, {
      headers: bearer(keys[role]),
    });
    assert.equal(response.status, 200);
    return response;
  }
  return { count, server, search };
}

async function measurePages(sites, options) {
  const rows = [];
  for (const role of ['administrator', 'member']) {
    for (const [name, rarity, filter] of SEARCHES) {
      const expected = { rare: [10, false], absent: [0, false] }[rarity] ?? [PAGE, true];
      // A page that gave up early would be cheap, and must not count.
      const page = async ({ search }) => {
        const { items, next_cursor } = await (await search(role, { ...filter, limit: PAGE })).json();
        assert.deepEqual([items.length, next_cursor !== null], expected, `${role}, ${name}, ${rarity}`);
      };
      const [few, many] = await timeInTurn(
        name,
        sites.map((site) => [page, site]),
        options,
      );
      const growth = `${ratio(many / few)}, ${verdict(many / few <= MOST_GROWTH)}`;
      rows.push([role, name, rarity, String(expected[0]), figure(few), figure(many), growth]);
    }
  }
  const sizes = sites.map(({ count }) => `${figure(count)} runs, ms`);
  printTable(['Caller', 'Filter', 'Value', 'Entries', ...sizes, `Growth (at most ${MOST_GROWTH}x)`], rows);
}

/** The download waits at each fifth while the server's memory is read, after a collection. */
async function measureExport({ count, server, search }) {
  const expectedRows = 1 + count + Math.floor(count / 7);
  const memory = async () => figure((await server.residentKiB()) / 1024);
  const table = [['0', '0', await memory()]];
  let [lines, bytes, startedAt] = [0, 0, performance.now()];
  for await (const chunk of (await search('operator', { format: 'csv' })).body) {
    bytes += chunk.length;
    for (let at = -1; (at = chunk.indexOf(10, at + 1)) >= 0;) lines++;
    if (lines < (expectedRows * table.length) / 5) continue;
    const pausedAt = performance.now();
    table.push([figure(lines), figure(bytes / 2 ** 20), await memory()]);
    startedAt += performance.now() - pausedAt;
  }
  assert.equal(lines, expectedRows);
  printTable(['Rows exported', 'MiB of CSV', "Server's resident memory, MiB"], table);
  console.log(`\n${figure(count)} decisions took ${figure((performance.now() - startedAt) / 1000)} s.`);
}

export async function audit(options) {
  const cluster = await startCluster();
  const sites = [await startSite(cluster, FEW_RUNS), await startSite(cluster, options.runs)];
  await measurePages(sites, options);
  await measureExport(sites[1]);
  for (const { server } of sites) await server.stop();
  await cluster.stop();
}
