import { jest } from '@jest/globals';
import { UNSCOPED } from '../../src/domain/tenant-scope.js';
import { Sweeps } from '../../src/operations/sweeps.js';
import { blockAt, QUARTER_S } from '../../src/stats/rules/cover.js';
import { STATS_LIMITS } from '../../src/stats/rules/limits.js';
import { RunStore } from '../../src/store/run-store.js';
import { RUN_STATUSES } from '../../src/wire.js';
import { waitingRun } from '../support/pauses.js';
import { useService } from '../support/service.js';
import { backdate, rollUp } from './history.js';
import { queryOf } from './recount.js';

// Only the tests sweep.
jest.spyOn(Sweeps.prototype, 'onApplicationBootstrap').mockImplementation(() => undefined);
const service = useService();
const DAY_MS = 86_400_000;
let tenant_id, worker, admin, lowered;

beforeEach(async () => {
  tenant_id = crypto.randomUUID();
  worker = await service.root.issue({ tenant_id });
  admin = await service.root.issue({ tenant_id, subject: 'admin', scopes: ['runs:read', 'runs:all'] });
});
afterEach(() => lowered?.restore());

const total = async (query = {}) => (await admin.ok('GET', `/stats?${queryOf(query)}`)).total;
const countAtMost = (runs) => (lowered = jest.replaceProperty(STATS_LIMITS, 'countedRuns', runs));

async function finishedAt(time, start?) {
  const runId = await worker.startRun(start);
  await worker.finish(runId);
  await backdate(service, runId, time);
  return runId;
}

test('a change of labels, sharing or owner leaves the rollups in use, and right', async () => {
  const yesterday = Date.now() - DAY_MS;
  const ann = await service.root.issue({ tenant_id, subject: 'ann' });
  const terms = {
    approvers: ['user:ann', 'user:gus', 'user:cy'],
    required_approvals: 2,
    exclude_owner: true,
  };
  const [voted, answered] = [
    await waitingRun(worker, terms),
    await waitingRun(worker, { approvers: ['user:ann'] }),
  ];
  for (const run of [voted, answered]) {
    await run.decide(ann);
    await backdate(service, run.id, yesterday);
  }
  const labelled = await finishedAt(yesterday);
  await rollUp(service);
  const versions = () => service.sql('SELECT xmin::text FROM runfeed.rollups WHERE tenant = $1', [tenant_id]);
  const before = await versions();

  await worker.ok('PATCH', `/runs/${labelled}/labels`, { labels: { plan: 'gold' } });
  await worker.ok('PUT', `${voted.path}/access`, { owner_id: 'ann', shared_with: [] });
  await worker.ok('PUT', `${answered.path}/access`, { owner_id: 'olga', shared_with: ['group:team'] });
  expect([(await voted.pending(admin)).answers, (await ann.get(answered.path)).status]).toEqual([[], 404]);

  // A filter on status has the runs counted one by one.
  const recounted = await total({ status: RUN_STATUSES });
  countAtMost(2);
  expect([await total(), recounted.runs]).toEqual([recounted, 3]);
  await rollUp(service);
  expect(await versions()).toEqual(before);
});

test('erasures make only their own quarters stale, however many the sweep has yet to see', async () => {
  const erased = [];
  for (let count = 0; count < 3; count++) {
    await finishedAt(Date.now() - DAY_MS);
    erased.push(await finishedAt(Date.now() - 2 * DAY_MS));
  }
  await rollUp(service);
  for (const runId of erased) await service.app.get(RunStore).eraseRun(UNSCOPED, runId);
  countAtMost(2);
  expect((await total()).runs).toBe(3);
});

test('a quarter that is too busy to count before it ends is refused, with advice that works', async () => {
  // The next one, which cannot end during the test.
  const quarter = blockAt(Date.now(), QUARTER_S) + QUARTER_S * 1000;
  await finishedAt(quarter - DAY_MS);
  for (const agent_name of ['a', 'a', 'b']) await finishedAt(quarter, { agent_name });
  await rollUp(service);
  countAtMost(2);
  const to = new Date(quarter + DAY_MS).toISOString();
  const { status, body } = await admin.get(`/stats?to=${to}`);
  expect([status, body.detail]).toEqual([
    503,
    expect.stringMatching(/more than 2 runs .* has not ended.* agent_name/),
  ]);
  expect((await total({ to: new Date(quarter).toISOString() })).runs).toBe(1);
  expect((await total({ to, agent_name: 'a' })).runs).toBe(2);
});
