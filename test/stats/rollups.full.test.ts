import { jest } from '@jest/globals';
import pg from 'pg';
import { Session } from '../../src/database/database.js';
import { UNSCOPED } from '../../src/domain/tenant-scope.js';
import { Sweeps } from '../../src/operations/sweeps.js';
import { STATS_LIMITS } from '../../src/stats/rules/limits.js';
import { RunStore } from '../../src/store/run-store.js';
import { RUN_STATUSES } from '../../src/wire.js';
import { useCleanup } from '../support/cleanup.js';
import { serve } from '../support/service.js';
import { range } from '../support/until.js';
import { backdate, dropRollups, rollUp, used } from './history.js';
import { queryOf } from './recount.js';

const keep = useCleanup(afterEach);
const YESTERDAY = Math.floor(Date.now() / 86_400_000 - 1) * 86_400_000;
const { rows } = Session.prototype;
let one, other, worker;

beforeEach(async () => {
  jest.spyOn(Sweeps.prototype, 'onApplicationBootstrap').mockImplementation(() => undefined);
  one = await keep(serve());
  other = await keep(serve({}, { database: one.database }));
  worker = await one.root.issue({
    scopes: ['runs:read', 'runs:write', 'runs:approve', 'runs:erase', 'runs:all'],
  });
});
afterEach(() => jest.restoreAllMocks());

const sweep = (service) => service.app.get(RunStore).sweep(UNSCOPED, 'roll up runs');
const total = async () => (await worker.on(other).ok('GET', '/stats')).total;
/** A filter on status has the runs counted one by one, without the rollups. */
const EVERY_RUN = `/stats?${queryOf({ status: RUN_STATUSES })}`;
const expectRecount = async () => expect(await total()).toEqual((await worker.ok('GET', EVERY_RUN)).total);

async function oldRun() {
  const runId = await worker.startRun();
  await backdate(one, runId, YESTERDAY);
  await worker.append(runId, used(0.1));
  return [runId, await worker.pause(runId)];
}

/** Calls `interrupt` after the statement with that number, from 0, of the transactions that `work` makes. Says if there was one. */
async function interrupted(number, work, interrupt) {
  let count = 0;
  const spy = jest.spyOn(Session.prototype, 'rows').mockImplementation(async function (statement) {
    const result = await rows.call(this, statement);
    if (count++ === number) await interrupt(this);
    return result;
  });
  await work().finally(() => spy.mockRestore());
  return count > number;
}

test('a sweep loses no answer or erasure that commits between any two of its statements', async () => {
  for (let number = 0, wasReached = true; wasReached; number++) {
    const [[answered, pauseId], [erased]] = [await oldRun(), await oldRun()];
    const change =
      number % 2 ? () => worker.ok('DELETE', `/runs/${erased}`) : () => worker.approve(answered, pauseId);
    wasReached = await interrupted(
      Math.floor(number / 2),
      () => sweep(one),
      async () => {
        await change();
        expect(await sweep(other)).toBe(false);
      },
    );
    await expectRecount();
    await rollUp(other);
    await expectRecount();
    expect(wasReached || number > 12).toBe(true);
  }
}, 120_000);

test('a sweep that loses its connection after any statement leaves the figures right', async () => {
  for (let number = 0, wasReached = true; wasReached; number++) {
    await oldRun();
    wasReached = await interrupted(
      number,
      () => sweep(one).catch(() => undefined),
      async (session) => {
        const [{ pid }] = await session.manager.query('SELECT pg_backend_pid() AS pid');
        await other.sql('SELECT pg_terminate_backend($1, 5000)', [pid]);
      },
    );
    await expectRecount();
    await rollUp(other);
    await expectRecount();
  }
}, 120_000);

test('a request counts each run once, whatever commits between its statements', async () => {
  for (let number = 0, wasReached = true; wasReached; number++) {
    const [runId, pauseId] = await oldRun();
    await rollUp(one);
    const { runs } = await total();
    wasReached = await interrupted(
      number,
      async () => expect((await total()).runs).toBe(runs),
      async () => {
        await worker.approve(runId, pauseId);
        await worker.claim(runId);
      },
    );
  }
});

test('a quarter with more runs than a batch is rolled up in slices, by two instances at once', async () => {
  await worker.approve(...(await oldRun()));
  const client = new pg.Client(one.database.url);
  await client.connect();
  await client
    .query(
      `
    WITH copy AS (SELECT gen_random_uuid() AS id, i FROM generate_series(1, 10500) i), runs AS (
      INSERT INTO runfeed.runs SELECT (jsonb_populate_record(r, jsonb_build_object(
        'id', c.id, 'last_pause_id', c.id, 'created_at', r.created_at + i * interval '85 ms'))).*
      FROM runfeed.runs r, copy c
    ) INSERT INTO runfeed.pauses SELECT (jsonb_populate_record(p, jsonb_build_object(
      'id', c.id, 'run_id', c.id, 'answered_at', p.created_at + i * interval '1 s'))).* FROM runfeed.pauses p, copy c`,
    )
    .finally(() => client.end());
  await dropRollups(one);
  const counted = await total();
  expect(counted).toMatchObject({ runs: 10_501, cost_usd: 1050.1, answer_p50_s: 5_250, answer_p95_s: 9_975 });
  await Promise.all(range(4).map((at) => rollUp(at % 2 ? one : other)));
  // Only the rollups can answer now.
  jest.replaceProperty(STATS_LIMITS, 'countedRuns', 10);
  expect(await total()).toEqual(counted);
});
