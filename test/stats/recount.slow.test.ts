import { jest } from '@jest/globals';
import * as fc from 'fast-check';
import { Sweeps } from '../../src/operations/sweeps.js';
import { approval, USER_SCOPES } from '../support/api.js';
import { useService } from '../support/service.js';
import { backdate, dropRollups, rollUp, used } from './history.js';
import { listedRuns, queryOf, recount } from './recount.js';

// Only the test sweeps, so that rollups stay stale or absent for as long as it needs.
jest.spyOn(Sweeps.prototype, 'onApplicationBootstrap').mockImplementation(() => undefined);
const service = useService({
  viewRules: { 'llm.completed': { input_tokens: 'number', output_tokens: 'number' } },
});

const ZONES = [
  'UTC',
  'America/New_York',
  'Asia/Kolkata',
  'Asia/Kathmandu',
  'Australia/Lord_Howe',
  'Pacific/Chatham',
  'America/Havana',
  'America/St_Johns',
];
/** When the clocks went back in America and in Lord Howe, and forward in Havana, where that skipped midnight. */
const CHANGES = ['2026-11-01T05:30:00Z', '2026-04-04T14:30:00Z', '2026-03-08T05:00:00Z'].map(Date.parse);
const QUARTER_MS = 900_000;

const maybe = (arbitrary, oneIn) =>
  fc.oneof({ arbitrary, weight: 1 }, { arbitrary: fc.constant(undefined), weight: oneIn - 1 });
const quartersAround = (reach) =>
  fc
    .tuple(
      fc.constantFrom(...CHANGES),
      fc.integer({ min: -reach, max: reach }),
      fc.constantFrom(0, 0, -1, 1, 444_444),
    )
    .map(([change, quarters, ms]) => change + quarters * QUARTER_MS + ms);
const times = fc.oneof(quartersAround(6), quartersAround(100));

const steps = fc.array(
  fc.record({
    action: fc.constantFrom(
      'use',
      'use',
      'pause',
      'pause',
      'approve',
      'approve',
      'reject',
      'success',
      'error',
      'cancel',
    ),
    amount: fc.integer({ min: 1, max: 99_999 }),
  }),
  { maxLength: 7, size: 'max' },
);
const plans = fc.record({
  tenant: fc.constantFrom('acme', 'acme', 'acme', 'globex'),
  at: times,
  start: fc.record({
    agent_name: fc.constantFrom('billing', 'Support', 'zürich'),
    owner_id: fc.constantFrom('olga', 'other'),
    shared_with: fc.subarray(['group:team', 'user:mia']),
    labels: fc.constantFrom({}, { plan: 'gold' }),
  }),
  steps,
});
const queries = fc.record({
  range: fc.oneof(fc.constant([Date.parse('2026-03-01'), Date.parse('2026-11-09')]), fc.tuple(times, times)),
  group_by: fc.subarray(['agent_name', 'day', 'hour']),
  time_zone: fc.constantFrom(...ZONES),
  filters: fc.record({
    agent_name: maybe(fc.constant('billing'), 4),
    tenant_id: maybe(fc.constant('acme'), 5),
    status: maybe(fc.constant(['error', 'running', 'queued']), 9),
    label: maybe(fc.constant('plan:gold'), 9),
    owner_id: maybe(fc.constant('olga'), 9),
  }),
});

const callers = {};
const runIds = [];
let keys = 0;

/** A step that the run's status does not allow is refused, which changes nothing. */
async function take(runId, { action, amount }) {
  const [{ root }, path] = [service, `/runs/${runId}`];
  if (action === 'cancel') return root.post(`${path}/cancel`, { force: true });
  if (action === 'approve' || action === 'reject') {
    const { pause_id } = await root.ok('GET', path);
    if (!pause_id) return;
    await service.sql(`UPDATE runfeed.pauses SET created_at = created_at - $2::interval WHERE id = $1`, [
      pause_id,
      `${amount * 71} s`,
    ]);
    return callers.guest
      .ok('POST', `${path}/approval`, { expected_pause_id: pause_id, approved: action === 'approve' })
      .catch(() => root.approve(runId, pause_id));
  }
  await root.post(`${path}/claim`, {});
  if (action === 'pause')
    return root.post(`${path}/pauses`, approval(amount % 2 ? { approvers: ['user:gus', 'user:root'] } : {}));
  if (action !== 'use') return root.post(`${path}/finish`, { status: action });
  const retried = [
    `${path}/events`,
    { events: [used(amount / 1e7, amount)] },
    { 'idempotency-key': `${++keys}` },
  ];
  for (let sent = 0; sent < 2; sent++) await root.post(...retried);
}

async function store(count, seed) {
  for (const { tenant, at, start, steps } of await fc.sample(plans, { numRuns: count, seed })) {
    const runId = await service.root.startRun({ ...start, tenant_id: tenant });
    runIds.push(runId);
    await backdate(service, runId, at);
    for (const step of [{ action: 'use', amount: runIds.length }, ...steps]) await take(runId, step);
  }
}

/** Takes old runs on, and erases, shares and labels some. */
async function change(seed) {
  const { root } = service;
  const changes = await fc.sample(fc.tuple(fc.nat(9), steps), { numRuns: runIds.length, seed });
  for (const [at, [kind, steps]] of changes.entries()) {
    const path = `/runs/${runIds[at]}`;
    if ((await root.get(path)).status === 404) continue;
    if (kind === 0) await root.ok('DELETE', path);
    else if (kind === 1) await root.ok('PUT', `${path}/access`, { owner_id: 'olga', shared_with: [] });
    else if (kind === 2)
      await root.ok('PATCH', `${path}/labels`, { labels: { plan: at % 2 ? 'gold' : null } });
    else if (kind < 7) for (const step of steps.slice(0, 2)) await take(runIds[at], step);
  }
}

async function expectRecount(seed) {
  const trails = new Map();
  for (const [name, api] of Object.entries(callers)) {
    const usage = ['input_tokens', 'output_tokens', ...(name === 'owner' ? [] : ['cost_usd'])];
    const agrees = fc.property(queries, async ({ range, filters, ...grouping }) => {
      fc.pre(range[0] !== range[1]);
      const [from, to] = range.toSorted().map((time) => new Date(time).toISOString());
      const query = { from, to, ...grouping };
      const { items, total } = await api.ok('GET', `/stats?${queryOf({ ...query, ...filters })}`);
      const listed = await listedRuns(api, filters, { auditor: service.root, trails });
      expect({ name, items, total }).toEqual({ name, ...recount(listed, query, usage) });
    });
    const usesRollups = name === 'administrator' || name === 'everyTenant';
    await fc.assert(agrees, { seed: seed++, numRuns: usesRollups ? 20 : 6, endOnFailure: true });
  }
}

const countOf = async (table) => (await service.sql(`SELECT FROM runfeed.${table}`)).length;

beforeAll(async () => {
  const { root } = service;
  const scopes = [...USER_SCOPES, 'runs:payloads'];
  Object.assign(callers, {
    owner: await root.issue({ subject: 'olga' }),
    member: await root.issue({ subject: 'mia', groups: ['team'], scopes }),
    guest: await root.issue({ subject: 'gus', scopes }),
    guestAndMember: await root.issue({ subject: 'gus', groups: ['team'], scopes }),
    administrator: await root.issue({ subject: 'ada', scopes: [...scopes, 'runs:all'] }),
    everyTenant: root,
  });
  await store(70, 1);
}, 120_000);

describe('statistics agree with a plain recount, for every kind of caller and in any time zone', () => {
  test('before any sweep', async () => {
    const { owner, guest, administrator } = callers;
    for (const api of [owner, guest, administrator]) {
      const { total } = await api.ok('GET', '/stats?from=2026-03-01');
      expect([total.runs > 3, total.input_tokens > 0, total.answer_p95_s > 0]).toEqual([true, true, true]);
    }
    await expectRecount(100);
    expect(await countOf('rollups')).toBe(0);
  }, 120_000);

  test('with the rollups built', async () => {
    await rollUp(service);
    expect(await countOf('rollups')).toBeGreaterThan(50);
    await expectRecount(200);
  }, 120_000);

  test('with the rollups stale', async () => {
    await change(2);
    await store(10, 3);
    await expectRecount(300);
  }, 120_000);

  test('with the rollups built again', async () => {
    await rollUp(service);
    await expectRecount(400);
  }, 120_000);

  test('with the rollups gone', async () => {
    await dropRollups(service);
    await change(4);
    await expectRecount(500);
  }, 120_000);
});
