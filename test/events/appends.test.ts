import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { RunStore } from '../../src/index.js';
import { Api, approval, delta, outcome } from '../support/api.js';
import { appendMany, briefly, entry, startHeld, textsOf } from '../support/appends.js';
import { useService } from '../support/service.js';
import { range, until } from '../support/until.js';

const service = useService();
const MIB = 1024 * 1024;
const [INVALID, CONFLICT, LOST] = ['400 invalid_argument', '409 idempotency_conflict', '409 claim_lost'];
let worker;
beforeAll(async () => (worker = await service.root.issue()));

const start = (request) => startHeld(worker, request);
const send = (...appends) => briefly(worker, ...appends);
const texts = (held) => textsOf(worker, held);

async function reclaim({ run_id }) {
  await worker.approve(run_id, await worker.pause(run_id));
  return { run_id, claim_id: (await worker.claim(run_id)).claim_id };
}

test('stores each entry in its run, and shows it to followers and in the run', async () => {
  const [a, b] = [await start(), await start()];
  const feed = await worker.feed(`/runs/${a.run_id}/live`);
  expect(await appendMany(worker, entry(a, 1, 'x', 'y'), b, entry(b, 1, 'z'))).toEqual([
    { first_sequence_index: 1, last_sequence_index: 2, cancel_requested: false },
    { cancel_requested: false },
    { first_sequence_index: 1, last_sequence_index: 1, cancel_requested: false },
  ]);
  await feed.received(3);
  feed.close();
  expect([await texts(a), await texts(b)]).toEqual([['x', 'y'], ['z']]);
  expect(await worker.ok('GET', `/runs/${a.run_id}`)).toMatchObject({
    last_sequence_index: 2,
    updated_at: (await worker.history(a.run_id))[2].created_at,
  });
});

test('an append, its retry and a heartbeat all tell of a cancel', async () => {
  const held = await start();
  await send(entry(held, 1, 'a'));
  await worker.ok('POST', `/runs/${held.run_id}/cancel`, {});
  const results = await appendMany(worker, entry(held, 1, 'a'), entry(held, 2, 'b'), held);
  expect(results.map((result) => result.cancel_requested)).toEqual([true, true, true]);
});

test('a bad entry fails alone, stores nothing and uses up no number', async () => {
  const [held, other] = [await start(), await start()];
  const good = entry(held, 1, 'a');
  const bad = [
    null,
    [],
    'text',
    { ...good, run_id: 'seven' },
    { ...good, claim_id: undefined },
    { ...good, extra: 1 },
    ...[undefined, null, 0, 1.5, '1', 2 ** 31].map((batch) => ({ ...good, batch })),
    ...[undefined, null, [], {}].map((events) => ({ ...good, events })),
    ...[null, { event_type: 'run.completed' }, { event_type: 'a\tb' }, { event_type: 'a', data: 1 }].map(
      (event) => ({ ...good, events: [delta('fine'), event] }),
    ),
  ];
  expect(await send(entry(other, 1, 'before'), ...bad, entry(other, 2, 'after'))).toEqual([
    '1-1',
    ...bad.map(() => INVALID),
    '2-2',
  ]);
  expect(await send(good)).toEqual(['1-1']);
});

test('awkward text is stored as it came, and recognised in a retry', async () => {
  const held = await start();
  const awkward = ['\0', '\ud800', '\x1e', '\t\n', '"\\{,}', '😀'];
  const shouted = { run_id: held.run_id.toUpperCase(), claim_id: held.claim_id.toUpperCase() };
  expect(await send(entry(held, 1, ...awkward), entry(shouted, 1, ...awkward))).toEqual(['1-6', '1-6']);
  expect(await texts(held)).toEqual(awkward);
});

describe('limits', () => {
  test('a request has 1 to 1,000 entries and at most 8 MiB', async () => {
    const held = await start();
    const post = async (appends) => outcome(await worker.post('/appends', { appends }));
    for (const appends of [undefined, [], {}, Array(1_001).fill(held)])
      expect(await post(appends)).toBe(INVALID);
    expect(await post(range(9, 1).map((n) => entry(held, n, 'x'.repeat(MIB - 100))))).toBe('413 too_large');
    expect(await send(...Array(1_000).fill(held))).toEqual(Array(1_000).fill('alive'));
    expect(await texts(held)).toEqual([]);
  });

  test('an entry has at most 1,000 events, each of at most 1 MiB', async () => {
    const held = await start();
    const many = (count) => entry(held, 1, ...range(count).map(String));
    expect(await send(many(1_001), entry(held, 1, 'x'.repeat(MIB)), many(1_000))).toEqual([
      INVALID,
      '413 too_large',
      '1-1000',
    ]);
  });
});

describe('access', () => {
  test("is decided for each entry, and another's run looks like none, even with its claim", async () => {
    const foreigner = await service.root.issue({ tenant_id: 'globex' });
    const colleague = await service.root.issue({ subject: 'colleague' });
    const [own, foreign, theirs] = [await start(), await startHeld(foreigner), await startHeld(colleague)];
    const shared = await startHeld(colleague, { shared_with: ['user:owner'] });
    const hidden = [{ ...own, run_id: randomUUID() }, foreign, theirs];
    await briefly(foreigner, entry(foreign, 1, 'a'));

    const refused = await appendMany(worker, ...hidden, ...hidden.map((held) => entry(held, 1, 'a')));
    expect(refused[0].problem).toMatchObject({ status: 404, code: 'run_not_found' });
    expect(refused).toEqual(Array(6).fill(refused[0]));
    expect(await send(entry(own, 1, 'a'), theirs, entry(shared, 1, 'a'))).toEqual([
      '1-1',
      '404 run_not_found',
      '1-1',
    ]);
    expect([await textsOf(foreigner, foreign), await textsOf(colleague, theirs)]).toEqual([['a'], []]);
    expect(await briefly(service.root, own, foreign)).toEqual(['alive', 'alive']);
  });

  test('is refused to a guest of the run, and not for their own runs', async () => {
    const guest = await service.root.issue({ subject: 'controller' });
    const { run_id } = await start();
    await guest.approve(run_id, await worker.pause(run_id, approval({ approvers: ['user:controller'] })));
    const held = { run_id, claim_id: (await worker.claim(run_id)).claim_id };
    expect(await briefly(guest, entry(held, 1, 'a'), held, entry(await startHeld(guest), 1, 'a'))).toEqual([
      '403 forbidden',
      '403 forbidden',
      '1-1',
    ]);
    expect(await texts(held)).toEqual([]);
  });

  test('of a credential for one run ends at that run', async () => {
    const [held, other] = [await start(), await start()];
    const confined = await service.root.issue({ run_id: held.run_id, expires_in_s: 60 });
    expect(await briefly(confined, entry(held, 1, 'a'), entry(other, 1, 'a'))).toEqual([
      '1-1',
      '404 run_not_found',
    ]);
  });

  test('needs a credential with runs:write', async () => {
    const held = await start();
    const body = { appends: [entry(held, 1, 'a')] };
    const reader = await service.root.issue({ scopes: ['runs:read', 'runs:approve'] });
    expect((await reader.post('/appends', body)).status).toBe(403);
    expect((await new Api(service.url).post('/appends', body)).status).toBe(401);
    expect(await texts(held)).toEqual([]);
  });
});

describe('the fence', () => {
  test('keeps out an earlier claim but for its retries, and a new claim counts from 1', async () => {
    const first = await start();
    await send(entry(first, 1, 'a'));
    const second = await reclaim(first);
    expect(
      await send(
        entry(first, 2, 'late'),
        first,
        entry({ ...first, claim_id: randomUUID() }, 1, 'guessed'),
        entry(second, 2, 'early'),
        entry(second, 1, 'b'),
        entry(first, 1, 'a'),
      ),
    ).toEqual([LOST, LOST, LOST, CONFLICT, '5-5', '1-1']);
    expect(await texts(first)).toEqual(['a', 'b']);
  });

  test.each([
    ['waiting_approval', (runId) => worker.pause(runId)],
    ['success', (runId) => worker.finish(runId)],
    ['cancelled', (runId) => worker.ok('POST', `/runs/${runId}/cancel`, { force: true })],
  ])('closes when the run is %s', async (run_status, close) => {
    const held = await start();
    await send(entry(held, 1, 'a'));
    await close(held.run_id);
    const refusal = { problem: { code: 'claim_lost', run_status } };
    expect(await appendMany(worker, entry(held, 2, 'b'), held, entry(held, 1, 'a'))).toMatchObject([
      refusal,
      refusal,
      { first_sequence_index: 1 },
    ]);
    expect(await texts(held)).toEqual(['a']);
  });
});

describe('batches', () => {
  test('of one run in one request are stored in their order', async () => {
    const runs = [await start(), await start()];
    const appends = range(20, 1).flatMap((n) => runs.map((held) => entry(held, n, `${n}`)));
    expect(await send(...appends)).toEqual(appends.map(({ batch }) => `${batch}-${batch}`));
    for (const held of runs) expect(await texts(held)).toEqual(range(20, 1).map(String));
  });

  test("keep their order however long a host's access rule takes", async () => {
    const held = await start();
    const delays = [50, 0];
    const reach = { allows: () => sleep(delays.shift(), true) };
    const results = await service.app
      .get(RunStore)
      .appendMany(
        'acme',
        { appends: [entry(held, 1, 'a'), entry(held, 2, 'b')] },
        { actor: { subject: 'owner' }, reach },
      );
    expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'fulfilled']);
    expect(await texts(held)).toEqual(['a', 'b']);
  });

  test('are stored once, whenever and however often they are repeated', async () => {
    const held = await start();
    const large = entry(held, 1, ...range(3).map((n) => `${n}`.repeat(50_000)));
    expect((await Promise.all(range(10).map(() => send(large, large)))).flat()).toEqual(
      Array(20).fill('1-3'),
    );
    await worker.append(held.run_id, delta('unnumbered'));
    expect(await send(entry(held, 2, 'b'), large, entry(held, 2, 'b'))).toEqual(['5-5', '1-3', '5-5']);
    expect(await texts(held)).toHaveLength(5);
  });

  test('are refused out of turn, or with other events under a used number', async () => {
    const held = await start();
    expect(
      await send(
        entry(held, 2, 'b'),
        entry(held, 1, 'a'),
        entry(held, 3, 'c'),
        entry(held, 1, 'other'),
        entry(held, 1, 'a', 'more'),
        entry(held, 2, 'b'),
      ),
    ).toEqual([CONFLICT, '1-1', CONFLICT, CONFLICT, CONFLICT, '2-2']);
    expect(await texts(held)).toEqual(['a', 'b']);
  });
});

test('a lease lives on appends alone or heartbeats alone, and lapses on refused entries or none', async () => {
  const [busy, beating, refused, idle] = await Promise.all(range(4).map(() => start({ lease_s: 2 })));
  const statusOf = async ({ run_id }) => (await worker.ok('GET', `/runs/${run_id}`)).status;
  const endAt = Date.now() + 4_000;
  let batch = 0;
  await until(async () => {
    batch++;
    expect((await send(entry(busy, batch, 'a'), beating, entry(refused, 9, 'a'))).slice(0, 2)).toEqual([
      `${batch}-${batch}`,
      'alive',
    ]);
    await sleep(200);
    return (
      Date.now() > endAt && (await statusOf(idle)) !== 'running' && (await statusOf(refused)) !== 'running'
    );
  });
  expect([await statusOf(busy), await statusOf(beating)]).toEqual(['running', 'running']);

  await until(async () => (await statusOf(busy)) !== 'running');
  expect(await send(entry(busy, batch + 1, 'late'))).toEqual([LOST]);
  expect((await worker.history(busy.run_id)).map((event) => event.sequence_index)).toEqual(range(batch + 2));
});
