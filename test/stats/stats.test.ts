import { readFileSync } from 'node:fs';
import { jest } from '@jest/globals';
import * as fc from 'fast-check';
import { RunfeedClient } from '../../src/client/index.js';
import { ExactNumber } from '../../src/domain/json.js';
import { RunsQuery } from '../../src/runs/runs.dto.js';
import { percentilesOf } from '../../src/stats/rules/answer-times.js';
import { STATS_LIMITS } from '../../src/stats/rules/limits.js';
import { StatsQuery } from '../../src/stats/stats.dto.js';
import { RunStore } from '../../src/store/run-store.js';
import { outcome } from '../support/api.js';
import { useService } from '../support/service.js';
import { backdate, rollUp, used } from './history.js';
import { queryOf } from './recount.js';

const service = useService();
const DAY_MS = 86_400_000;
let tenant_id, worker, admin;
let tenants = 0;

beforeEach(async () => {
  tenant_id = `tenant-${++tenants}`;
  worker = await service.root.issue({ tenant_id });
  admin = await service.root.issue({ tenant_id, subject: 'admin', scopes: ['runs:read', 'runs:all'] });
});
afterEach(() => jest.restoreAllMocks());

const stats = (query = {}, api = admin) => api.ok('GET', `/stats?${queryOf(query)}`);
async function finishedAt(time, start, ...events) {
  const runId = await worker.startRun(start);
  if (events.length > 0) await worker.append(runId, ...events);
  await worker.finish(runId);
  await backdate(service, runId, time);
  return runId;
}

describe('the range', () => {
  test('is today and the 29 days before, unless a bound is given', async () => {
    for (const days of [0, 28, 31]) await finishedAt(Date.now() - days * DAY_MS);
    const { total, periods, items, time_zone } = await stats({ group_by: 'day' });
    expect([total.runs, periods.length, items.length, time_zone]).toEqual([2, 30, 2, 'UTC']);
    const longAgo = new Date(Date.now() - 40 * DAY_MS).toISOString();
    for (const bound of ['from', 'created_after'])
      expect((await stats({ [bound]: longAgo })).total.runs).toBe(3);
  });

  test("holds from but not to, and the run list's bounds as the list does", async () => {
    const [time, later] = ['2026-05-05T10:00:00.000Z', '2026-05-05T10:00:00.001Z'];
    await finishedAt(time);
    await rollUp(service);
    const may = { from: '2026-05-01', to: '2026-06-01' };
    const bounds = [
      { from: time },
      { from: later },
      { to: time },
      { to: later },
      { created_after: time },
      { created_before: time },
    ];
    const counts = await Promise.all(
      bounds.map(async (each) => (await stats({ ...may, ...each })).total.runs),
    );
    expect(counts).toEqual([1, 0, 0, 1, 0, 0]);
  });

  test.each([
    ['america/new_york', '2026-11-01', '2026-11-02', '2026-11-01T04:00:00.000Z', 25],
    ['Europe/Paris', '2026-03-29', '2026-03-30', '2026-03-28T23:00:00.000Z', 23],
    ['America/Havana', '2026-03-08', '2026-03-09', '2026-03-08T05:00:00.000Z', 23],
    ['Asia/Kathmandu', '2026-03-08', '2026-03-09', '2026-03-07T18:15:00.000Z', 24],
    ['Pacific/Apia', '2011-12-29', '2011-12-31', '2011-12-29T10:00:00.000Z', 24],
  ])('of a day in %s follows its clocks', async (time_zone, from, to, start, hours) => {
    const byHour = await stats({ time_zone, from, to, group_by: 'hour' });
    expect([byHour.from, new Set(byHour.periods.map(({ hour }) => hour)).size]).toEqual([start, hours]);
    expect((await stats({ time_zone, from, to, group_by: 'day' })).periods).toEqual([
      { day: from, from: start, to: byHour.to },
    ]);
  });

  test.each(['to=1000-01-02&time_zone=Asia/Tokyo', 'to=9999-12-31T23:59:59Z&time_zone=Pacific/Kiritimati'])(
    'can be far away: %s',
    async (query) => expect((await admin.ok('GET', `/stats?group_by=hour&${query}`)).items).toEqual([]),
  );
});

test.each([
  ['from=yesterday', /^from must be an ISO 8601 date/],
  ['to=2027-02-30', /^to must be an ISO 8601 date/],
  ['from=2026-05-02&to=2026-05-01', /^from must be earlier than to\.$/],
  ['from=2026-05-01&created_before=2026-04-01', /^from must be earlier than created_before\.$/],
  ['from=9000-01-01', /^from must be earlier than to, which is the end of today/],
  ['created_after=2020-01-01', /^created_after must be at most 400 days before to/],
  ['time_zone=Mars/Olympus', /^time_zone must be an IANA time zone/],
  ['time_zone=2026-01-01T00:00Z', /^time_zone must be an IANA time zone/],
  ['group_by=week', /^group_by: each item must be one of/],
  ['status=done', /^status: each item must be one of/],
  ['label=plan', /^label: each item must be "name:value"/],
  ['limit=5', /^limit is not known here/],
])('refuses %s, and names it', async (query, detail) => {
  const { status, body } = await admin.get(`/stats?${query}`);
  expect([status, body.detail]).toEqual([400, expect.stringMatching(detail)]);
});

test('takes every filter of the run list', async () => {
  const filters = Object.keys(new RunsQuery()).filter((name) => name !== 'limit' && name !== 'cursor');
  expect(Object.keys(new StatsQuery())).toEqual(expect.arrayContaining(filters));
  const parent_run_id = await worker.startRun({ request_id: 'first' });
  await worker.startRun({ parent_run_id, owner_id: 'Maya@Example.com' });
  const queries = [
    { request_id: 'first' },
    { parent_run_id },
    { owner_id: 'maya@example.COM' },
    { failure_reason: 'worker_lost' },
    { tenant_id: 'acme' },
  ];
  const counts = await Promise.all(queries.map(async (query) => (await stats(query)).items[0].runs));
  expect(counts).toEqual([1, 1, 1, 0, 0]);
});

test('adds costs in decimal, past what a double holds', async () => {
  const client = new RunfeedClient({ url: service.url, token: admin.key });
  await finishedAt(Date.now() - DAY_MS, {}, used(0.1), used(0.2));
  expect((await client.getStats()).total.cost_usd).toBe(0.3);
  await finishedAt(Date.now() - 2 * DAY_MS, {}, used(1_000_000), used(1e-12));
  await rollUp(service);
  const { total, items } = await client.getStats({ group_by: ['agent_name', 'day'] });
  expect([total.cost_usd, items[1].cost_usd]).toEqual([new ExactNumber('1000000.300000000001'), 0.3]);
});

test('needs runs:read, and shows a key that is confined to a run only that run', async () => {
  const [run_id] = [
    await finishedAt(Date.now() - DAY_MS, {}, used(1)),
    await finishedAt(Date.now() - DAY_MS, {}, used(2)),
  ];
  await rollUp(service);
  const issue = (request) => service.root.issue({ tenant_id, ...request });
  expect(outcome(await (await issue({ scopes: ['runs:write'] })).get('/stats'))).toBe('403 forbidden');
  for (const scopes of [['runs:read'], ['runs:read', 'runs:all']])
    expect((await stats({}, await issue({ run_id, scopes }))).total).toMatchObject({ runs: 1, cost_usd: 1 });
  expect((await stats({}, await issue({ subject: 'stranger' }))).items).toMatchObject([
    { runs: 0, cost_usd: 0, answer_p50_s: null },
  ]);
});

test("asks an application's policy about each run, and lets it use the store", async () => {
  for (const [cost, plan] of [
    [1, 'gold'],
    [2, 'free'],
    [4, 'gold'],
  ])
    await finishedAt(Date.now() - DAY_MS, { labels: { plan } }, used(cost));
  await rollUp(service);
  const store = service.app.get(RunStore);
  const allows = async ({ run_id }) => (await store.getRun(tenant_id, run_id)).labels.plan === 'gold';
  const totalOf = async (reach) => (await store.getStats(tenant_id, {}, { reach })).total;
  expect(await totalOf({ allows })).toMatchObject({ runs: 2, cost_usd: 5 });
  expect(await totalOf({ allows, readers: ['user:stranger'] })).toMatchObject({ runs: 0 });
  jest.replaceProperty(STATS_LIMITS, 'judgedRuns', 2);
  await expect(totalOf({ allows })).rejects.toThrow(/more than 2 runs that the application's access policy/);
});

test('refuses a request past a limit, rather than count a part', async () => {
  for (const agent_name of ['a', 'b', 'c']) {
    const runId = await worker.startRun({ agent_name });
    await worker.approve(runId, await worker.pause(runId));
    await backdate(service, runId, Date.now() - DAY_MS);
  }
  await rollUp(service);
  for (const [limit, words, api] of [
    ['groups', 'groups', admin],
    ['rollups', 'stored sums', admin],
    ['answers', 'answers', admin],
    ['countedRuns', 'runs', worker],
  ]) {
    const lowered = jest.replaceProperty(STATS_LIMITS, limit, 3);
    expect((await stats({ group_by: 'agent_name' }, api)).total.runs).toBe(3);
    lowered.replaceValue(2);
    const { status, body } = await api.get('/stats?group_by=agent_name');
    expect([status, body.detail]).toEqual([400, expect.stringContaining(`more than 2 ${words}`)]);
    lowered.restore();
  }
  jest.replaceProperty(STATS_LIMITS, 'countedRuns', 2);
  expect((await stats()).total.runs).toBe(3);
  await worker.startRun();
  expect((await stats()).total.runs).toBe(4);
  for (let more = 0; more < 2; more++) await worker.startRun();
  expect(outcome(await admin.get('/stats'))).toBe('503 unavailable');
});

test('keeps nothing of an erased run in the rollups', async () => {
  const runId = await finishedAt(Date.now() - DAY_MS);
  const rollups = () => service.sql('SELECT FROM runfeed.rollups WHERE tenant = $1', [tenant_id]);
  await rollUp(service);
  expect(await rollups()).toHaveLength(3);
  await service.root.ok('DELETE', `/runs/${runId}`);
  expect((await stats()).total.runs).toBe(0);
  await rollUp(service);
  expect(await rollups()).toEqual([]);
});

test("counts a run that was moved by hand, after the manual's statement", async () => {
  await finishedAt('2026-05-05T10:00:00Z');
  await rollUp(service);
  await service.sql(`UPDATE runfeed.runs SET created_at = '2026-05-07T10:00Z' WHERE tenant = $1`, [
    tenant_id,
  ]);
  await service.sql(/```sql\n([^`]+)/.exec(readFileSync('docs/stats.md', 'utf8'))[1]);
  expect((await stats({ to: '2026-06-01', group_by: 'day' })).items).toMatchObject([
    { day: '2026-05-07', runs: 1 },
  ]);
});

test('finds the percentiles that a sort would', async () => {
  const times = fc.array(fc.oneof(fc.nat(3), fc.integer({ min: 0, max: 2 ** 40 - 1 })), {
    maxLength: 120,
    size: 'max',
  });
  const pack = (list) => Buffer.from(list.map((ms) => ms.toString(16).padStart(10, '0')).join(''), 'hex');
  const sorted = (list) => {
    const ascending = list.toSorted((one, other) => one - other).map((ms) => ms / 1000);
    const at = (percent) => ascending.find((_, rank) => (rank + 1) * 100 >= list.length * percent) ?? null;
    return { answer_p50_s: at(50), answer_p95_s: at(95) };
  };
  await fc.assert(
    fc.property(fc.array(times, { maxLength: 4 }), (groups) => {
      expect(percentilesOf(groups.map(pack))).toEqual({
        each: groups.map(sorted),
        all: sorted(groups.flat()),
      });
    }),
    { seed: 18 },
  );
});
