import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { approval, delta } from '../support/api.js';
import { appendMany, brief, briefly, entry, startHeld, textsOf } from '../support/appends.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';
import { connect } from '../support/postgres.js';
import { serve } from '../support/service.js';
import { range, until } from '../support/until.js';

const SEED = 20270104;
const CLOSINGS = [
  ['pauses', approval(), 'run.paused'],
  ['finish', { status: 'success' }, 'run.completed'],
  ['cancel', { force: true }, 'run.cancelled'],
];

describe.each(['read committed', 'repeatable read'])('two instances on a database at %s', (isolation) => {
  const keep = useCleanup(afterAll);
  let observer, apis, logs;

  beforeAll(async () => {
    const database = await createDatabase();
    await keep({ stop: database.drop });
    observer = await keep(connect(database.url));
    const name = new URL(database.url).pathname.slice(1);
    await observer.sql(`ALTER DATABASE ${name} SET default_transaction_isolation = '${isolation}'`);
    const [a, b] = [await keep(serve({}, { database })), await keep(serve({}, { database }))];
    const worker = await a.root.issue();
    [apis, logs] = [[worker, worker.on(b)], a.logs];
  });

  test('warn if their writes cannot share commits', () => {
    expect(logs.join().includes('default_transaction_isolation')).toBe(isolation !== 'read committed');
  });

  test('give no index twice when a statement began before the last append committed', async () => {
    const held = await startHeld(apis[0]);
    const idle = await startHeld(apis[0]);
    // Stands for an append on a third instance. The statement under test waits for the table with its snapshot taken.
    await observer.sql('BEGIN');
    await observer.sql('LOCK runfeed.runs IN EXCLUSIVE MODE');
    await observer.sql(
      `INSERT INTO runfeed.event_chunks (run_id, first_index, last_index, created_at, lines) VALUES ($1, 1, 1, now(), $2)`,
      [held.run_id, 'message.delta\t\t{"text":"first"}'],
    );
    const appended = apis[0].append(held.run_id, delta('a'), delta('b'));
    const waits = "SELECT FROM pg_locks WHERE NOT granted AND relation = 'runfeed.runs'::regclass";
    await until(async () => (await observer.sql(waits)).length > 0);
    await observer.sql('COMMIT');
    expect(brief(await appended)).toBe('2-3');
    expect(await textsOf(apis[0], held)).toEqual(['first', 'a', 'b']);
    expect(await briefly(apis[0], idle)).toEqual(['alive']);
  });

  test('answer for the other runs of a request while one is locked', async () => {
    const [locked, free] = [await startHeld(apis[0]), await startHeld(apis[0])];
    await observer.lockRun(locked.run_id);
    const startedAt = performance.now();
    const results = await briefly(apis[0], entry(locked, 1, 'a'), locked, entry(free, 1, 'b')).finally(() =>
      observer.sql('ROLLBACK'),
    );
    expect(performance.now() - startedAt).toBeLessThan(2_000);
    expect(results).toEqual(['503 unavailable', '503 unavailable', '1-1']);
    expect(await briefly(apis[0], entry(locked, 1, 'a'))).toEqual(['1-1']);
  });

  test("do not add up the waits of a request's entries for a lock", async () => {
    const [locked, free] = [await startHeld(apis[0]), await startHeld(apis[0])];
    const appends = range(40, 1).map((n) => entry(locked, n, 'a'));
    await observer.lockRun(locked.run_id);
    const startedAt = performance.now();
    const results = await briefly(apis[0], ...appends, free).finally(() => observer.sql('ROLLBACK'));
    expect(performance.now() - startedAt).toBeLessThan(3_000);
    expect(results).toEqual([...Array(40).fill('503 unavailable'), 'alive']);
  });

  test('do not queue an entry behind single appends that wait for locks', async () => {
    const [free, ...locked] = await Promise.all(range(8).map(() => startHeld(apis[0])));
    await observer.sql('BEGIN');
    await observer.sql('SELECT FROM runfeed.runs WHERE id = ANY($1) FOR UPDATE', [
      locked.map(({ run_id }) => run_id),
    ]);
    const singles = locked.slice(1).map(({ run_id }) => apis[0].append(run_id, delta('a')));
    // All the connections that one tenant's waits may hold.
    await until(async () => (await observer.lockWaits()) >= 3);
    const results = await briefly(apis[0], entry(locked[0], 1, 'a'), free).finally(() =>
      observer.sql('ROLLBACK'),
    );
    expect(results).toEqual(['503 unavailable', 'alive']);
    // They were all still waiting when the request was answered.
    expect((await Promise.all(singles)).map(brief)).toEqual(Array(6).fill('1-1'));
  });

  /** Its result once that is other than 503. */
  const settled = (api, append) =>
    until(async () => {
      const [result] = await appendMany(api, append);
      return result.problem?.status !== 503 && result;
    });

  test('store a batch once that both get at once', async () => {
    const held = await startHeld(apis[0]);
    for (const n of range(25, 1)) {
      const results = await Promise.all(
        [...apis, ...apis].map((api) => settled(api, entry(held, n, `${n}`))),
      );
      expect(results.map(brief)).toEqual(Array(4).fill(`${n}-${n}`));
    }
    expect(await textsOf(apis[0], held)).toEqual(range(25, 1).map(String));
  });

  async function race({ closing: [route, body, closingEvent], afterMs, closer, size }) {
    const held = await startHeld(apis[0]);
    const acknowledged = [];
    async function keepAppending(name, append) {
      for (let n = 1; ; n++) {
        const texts = range(size).map((at) => `${name} ${n}.${at}`);
        const result = await append(n, texts);
        if (result.first_sequence_index === undefined) return (result.problem ?? result).status;
        texts.forEach((text, at) => acknowledged.push([result.first_sequence_index + at, text]));
      }
    }
    const plain = (api) => async (_, texts) =>
      (await api.post(`/runs/${held.run_id}/events`, { events: texts.map(delta) })).body;
    const [, ...refusals] = await Promise.all([
      sleep(afterMs).then(() => apis[closer].ok('POST', `/runs/${held.run_id}/${route}`, body)),
      keepAppending('numbered', (n, texts) => settled(apis[n % 2], entry(held, n, ...texts))),
      ...apis.map((api, at) => keepAppending(`plain ${at}`, plain(api))),
    ]);
    expect(refusals).toEqual([409, 409, 409]);

    const log = await apis[1].history(held.run_id);
    expect(log.map((event) => event.sequence_index)).toEqual(range(acknowledged.length + 2));
    expect(log.at(-1).event_type).toBe(closingEvent);
    expect(log.slice(1, -1).map(({ sequence_index, data }) => [sequence_index, data.text])).toEqual(
      acknowledged.sort(([one], [other]) => one - other),
    );
    expect((await apis[0].ok('GET', `/runs/${held.run_id}`)).last_sequence_index).toBe(log.length - 1);
  }

  test(`put no append after the pause, finish or cancel that it raced, with seed ${SEED}`, async () => {
    const races = fc.record({
      closing: fc.constantFrom(...CLOSINGS),
      afterMs: fc.nat(60),
      closer: fc.nat(1),
      size: fc.integer({ min: 1, max: 3 }),
    });
    const drawn = await fc.sample(races, { seed: SEED, numRuns: 90, unbiased: true });
    while (drawn.length > 0) await Promise.all(drawn.splice(0, 3).map(race));
  });
});
