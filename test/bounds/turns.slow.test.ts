import { jest } from '@jest/globals';
import { setTimeout as sleep } from 'node:timers/promises';
import { Database } from '../../src/database/database.js';
import { EventFeed, RunStore, UNSCOPED } from '../../src/index.js';
import { approval, delta } from '../support/api.js';
import { useService } from '../support/service.js';
import { range, until } from '../support/until.js';

const service = useService();
const as = { actor: { subject: 'worker' } };
let store;
beforeAll(() => void (store = service.app.get(RunStore)));
afterEach(() => jest.restoreAllMocks());

const startRun = async (tenant, request) =>
  (await store.createRun(tenant, { agent_name: 'billing', ...request }, as)).run.run_id;

test.each([
  [
    'pauses',
    'run.resumed',
    (tenant, runId) => store.pause(tenant, runId, approval(), as),
    "UPDATE runfeed.pauses SET expires_at = now() - interval '1 s' WHERE run_id = ANY($1)",
  ],
  [
    'leases',
    'run.error',
    () => undefined,
    "WITH up AS (UPDATE runfeed.uptime SET up_since = now() - interval '1 h') UPDATE runfeed.runs SET lease_s = 1, seen_at = now() - interval '1 h' WHERE id = ANY($1)",
  ],
])(
  "of %s that fall due together, one tenant's hundreds do not stand before another's one",
  async (_, eventType, prepare, makeDue) => {
    const prepared = async (tenant) => {
      const runId = await startRun(tenant);
      await prepare(tenant, runId);
      return runId;
    };
    const runIds = [...(await Promise.all(range(350).map(() => prepared('noisy')))), await prepared('quiet')];
    await service.sql(makeDue, [runIds]);
    const ended = await until(async () => {
      const rows = await service.sql(
        'SELECT tenant FROM runfeed.activity WHERE event_type = $1 ORDER BY arrival',
        [eventType],
      );
      return rows.length === runIds.length && rows;
    });
    // It is in the first batch of a hundred, which runs beside the second.
    expect(ended.findIndex(({ tenant }) => tenant === 'quiet')).toBeLessThan(200);
  },
);

test('idle workers that all ask together share their queries, whichever agents they serve', async () => {
  const rows = jest.spyOn(service.app.get(Database), 'rows');
  const claims = range(200).map((at) =>
    store.claimNext('idle', { agent_name: `agent-${at % 50}` }, { ...as, idempotencyKey: `key-${at}` }),
  );
  expect(new Set(await Promise.all(claims))).toEqual(new Set([null]));
  expect(rows.mock.calls.filter(([{ text }]) => /'queued'|receipts/.test(text))).toHaveLength(2);
});

test('nothing is kept in memory for a follower that has stalled, and it reads on from the table', async () => {
  const runId = await startRun('acme');
  const following = await service.app.get(EventFeed).follow('acme', runId, { after_sequence_index: 0 });
  const cursors = [];
  following.items$.subscribe((item) => cursors.push(item.cursor));
  following.pause();
  await store.append('acme', runId, { events: range(3).map(() => delta('x')) }, as);
  await sleep(300);
  const readLog = jest.spyOn(store, 'readLog');
  following.resume();
  await until(() => cursors.length === 3);
  expect([cursors, readLog.mock.calls[0][2].after]).toEqual([[1, 2, 3], 0]);
  following.close();
});

test('a slow loop over a long feed holds a few pages of it', async () => {
  const runId = await startRun('acme');
  for (let count = 0; count < 30; count++)
    await store.append('acme', runId, { events: range(1_000).map(() => delta('x')) }, as);
  const readLog = jest.spyOn(store, 'readLog');
  for await (const { cursor } of await service.app.get(EventFeed).follow('acme', runId)) {
    if (cursor === 3) break;
    await sleep(100);
  }
  expect(readLog.mock.calls.length).toBeLessThanOrEqual(2);
});

test('a waiting worker gets its run from behind hundreds that it does not reach', async () => {
  async function queue(owner_id) {
    const runId = await startRun('crowded', { owner_id });
    const { pause_id } = await store.pause('crowded', runId, { kind: 'paused' }, as);
    await store.resume('crowded', runId, { expected_pause_id: pause_id }, as);
    return runId;
  }
  const own = await queue('maya');
  await Promise.all(range(150).map(() => queue('others')));
  const claim = () =>
    store.claimNext(
      'crowded',
      { agent_name: 'billing', wait_s: 30 },
      { ...as, reach: { readers: ['user:maya'] } },
    );
  expect((await claim()).run.run_id).toBe(own);
  const [claimed, next] = await Promise.all([claim(), sleep(100).then(() => queue('maya'))]);
  expect(claimed.run.run_id).toBe(next);
});

test('a reader of activity who is far behind misses nothing for an erasure that is under way', async () => {
  const { position: after } = await store.getActivityHead(UNSCOPED);
  const erased = await startRun('behind');
  const runIds = await Promise.all(range(520).map(() => startRun('behind')));
  await service.sql('DELETE FROM runfeed.runs WHERE id = $1', [erased]);
  const read = (from) => store.readActivity('behind', { after: from }, { caller: { principal: as.actor } });
  const first = await read(after);
  const items = [...first.items, ...(await read(first.position)).items];
  expect(items.map(({ activity }) => activity.run.run_id).sort()).toEqual(runIds.sort());
});
