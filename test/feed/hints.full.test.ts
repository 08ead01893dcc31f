import * as fc from 'fast-check';
import { startRelay } from '../../tools/tcp-relay.js';
import { EventFeed, RunStore } from '../../src/index.js';
import { delta } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';
import { followInLockstep } from '../support/lockstep.js';
import { connect } from '../support/postgres.js';
import { spawnService } from '../support/process.js';
import { serve } from '../support/service.js';
import { range, until } from '../support/until.js';

const keep = useCleanup(afterEach);
let database, a, writer;

beforeEach(async () => {
  database = await keep(createDatabase());
  a = await keep(serve({}, { database }));
  writer = await a.root.issue();
});

const isProbe = (payload) => !payload.includes(' ');
const isHearing = async (service) => (await service.root.metric('runfeed_listener_healthy')) === 1;

async function secondInstance(settings) {
  const b = await keep(serve(settings, { database }));
  await until(() => isHearing(b));
  return b;
}

async function listen(onNotification) {
  const listener = await keep(connect(database.url));
  listener.client.on('notification', ({ payload }) => onNotification(payload));
  await listener.sql('LISTEN runfeed');
}

/** An instance that listens on another database. Its probes are passed on, so it trusts hints; `held` has the rest. */
async function instanceWithHeldHints() {
  const elsewhere = await keep(createDatabase());
  const notifier = await keep(connect(elsewhere.url));
  let sent = Promise.resolve();
  const send = (payload) =>
    (sent = sent.then(() => notifier.sql("SELECT pg_notify('runfeed', $1)", [payload])));
  const held = [];
  await listen((payload) => (isProbe(payload) ? send(payload) : held.push(payload)));
  return { b: await secondInstance({ listenDatabaseUrl: elsewhere.url }), held, send };
}

test('with every hint lost unnoticed, events and answers arrive by polling alone', async () => {
  const { b, held } = await instanceWithHeldHints();
  await followInLockstep({ writer, reader: writer.on(b), readerRoot: b.root, appends: 1 });
  expect(held.length).toBeGreaterThan(0);
});

test("however hints are dropped, repeated, reordered or made up, each reader's output equals the table", async () => {
  const { b, held, send } = await instanceWithHeldHints();
  const instances = [writer, writer.on(b)];
  const step = fc.record({
    action: fc.constantFrom('append', 'append', 'append', 'pause', 'follow', 'hint', 'hint', 'falseHint'),
    run: fc.nat(1),
    instance: fc.nat(1),
    size: fc.integer({ min: 1, max: 20 }),
  });

  async function play(steps) {
    const all = await instances[1].feed('/live');
    const runIds = [await writer.startRun(), await writer.startRun()];
    const follow = async (runId, api) => ({ runId, feed: await api.feed(`/runs/${runId}/live`) });
    const readers = await Promise.all(runIds.map((runId) => follow(runId, instances[1])));
    const actions = {
      append: (runId, api, size) => api.append(runId, ...range(size).map((at) => delta(`${size}/${at}`))),
      pause: async (runId, api) => (await api.approve(runId, await writer.pause(runId)), api.claim(runId)),
      follow: async (runId, api) => readers.push(await follow(runId, api)),
      hint: (_runId, _api, size) => send(held.at(-size) ?? 'nonsense'),
      falseHint: (runId) => send(`other lifecycle ${runId},not-a-run`),
    };
    for (const { action, run, instance, size } of steps)
      await actions[action](runIds[run], instances[instance], size);
    for (const runId of runIds) await writer.finish(runId);

    // A pause is shown in full only while it is active, so its data depends on when it was read.
    const lasting = (event) =>
      event.event_type === 'run.paused' ? { ...event, data: event.data.pause_id } : event;
    for (const { runId, feed } of readers) {
      await feed.done;
      expect(feed.events.map(lasting)).toEqual((await writer.history(runId)).map(lasting));
    }
    for (const runId of runIds) {
      const lifecycle = (await writer.history(runId)).filter((event) => event.event_type.startsWith('run.'));
      const heard = () =>
        all.events.filter(({ run }) => run.run_id === runId).map((event) => event.sequence_index);
      await until(() => heard().length >= lifecycle.length);
      expect(heard()).toEqual(lifecycle.map((event) => event.sequence_index));
    }
    all.close();
  }
  await fc.assert(fc.property(fc.array(step, { minLength: 30, maxLength: 60 }), play), {
    seed: 20_260_114,
    numRuns: 6,
    endOnFailure: true,
  });
});

test('notifications grow with time, not with commits', async () => {
  let notifications = 0;
  await listen((payload) => (notifications += isProbe(payload) ? 0 : 1));
  const runId = await writer.startRun();
  const store = a.app.get(RunStore);
  const startedAt = performance.now();
  for (const at of range(500))
    await store.append('acme', runId, { events: [delta(`${at}`)] }, { actor: { subject: 'owner' } });
  const sent = await a.root.metric('runfeed_hints_sent_total');
  expect(await a.root.metric('runfeed_append_commits_total')).toBe(500);
  expect(sent).toBeLessThan(3 + (performance.now() - startedAt) / 8);
  await until(() => notifications >= sent);
  expect(notifications).toBeLessThanOrEqual(sent + 1);
});

test('an event whose writer is killed before it notifies still reaches readers', async () => {
  const relay = await keep(startRelay(database.url));
  const doomed = await keep(spawnService({ env: { DATABASE_URL: relay.url } }));
  const runId = await writer.startRun();
  const feed = await writer.feed(`/runs/${runId}/live`);
  relay.onSend = (bytes) => {
    if (!bytes.includes('pg_notify') || !bytes.includes(runId)) return true;
    doomed.child.kill('SIGKILL');
    return false;
  };
  await Promise.allSettled([writer.on(doomed).append(runId, delta('last words'))]);
  expect(await doomed.exited).toBeNull();
  await feed.received(2);
  expect(feed.events[1].data.text).toBe('last words');
});

test('the largest event, and 5,000 runs touched at once, are all delivered', async () => {
  const b = await secondInstance({ maxFollowers: 30_000, statementTimeoutS: 30 });
  const first = await writer.startRun();
  const feed = await writer.on(b).feed(`/runs/${first}/live`);
  const text = 'x'.repeat(1024 * 1024 - JSON.stringify(delta('').data).length);
  await writer.append(first, delta(text));
  await feed.received(2);
  expect(feed.events[1].data.text === text).toBe(true);

  const runs = await a.sql(
    `INSERT INTO runfeed.runs SELECT (jsonb_populate_record(r, jsonb_build_object('id', gen_random_uuid(), 'last_sequence_index', 1))).*
     FROM runfeed.runs r, generate_series(1, 5000) RETURNING id`,
  );
  const arrived = [];
  for (let from = 0; from < runs.length; from += 100) {
    await Promise.all(
      runs.slice(from, from + 100).map(async ({ id }) => {
        const { items$ } = await b.app.get(EventFeed).follow('acme', id, { after_sequence_index: 1 });
        items$.subscribe((item) => item.type === 'event' && arrived.push(item.data.data.text));
      }),
    );
  }
  const store = a.app.get(RunStore);
  await Promise.all(
    runs.map(({ id }) => store.append('acme', id, { events: [delta(id)] }, { actor: { subject: 'owner' } })),
  );
  await until(() => arrived.length >= runs.length, 40_000);
  expect(arrived.sort()).toEqual(runs.map(({ id }) => id).sort());
});

test('a listener that is black-holed or terminated is noticed, loses no event, and recovers', async () => {
  const relay = await keep(startRelay(database.url));
  const b = await secondInstance({ listenDatabaseUrl: relay.url });
  const roles = { writer, reader: writer.on(b), readerRoot: b.root };
  const runId = await writer.startRun();
  const feed = await roles.reader.feed(`/runs/${runId}/live`);

  relay.silence();
  await writer.append(runId, delta('unnoticed'));
  await feed.received(2);
  await until(async () => !(await isHearing(b)));
  relay.restore();
  expect(await followInLockstep(roles)).toBeLessThan(500);
  await until(() => isHearing(b));

  const listeners =
    "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'runfeed listener'";
  const recoveries = () => b.logs.filter((line) => line.includes('Change hints arrive again')).length;
  const before = recoveries();
  await a.sql(`SELECT pg_terminate_backend((SELECT pid ${listeners} ORDER BY backend_start DESC LIMIT 1))`);
  await writer.append(runId, delta('terminated'));
  await feed.received(3);
  await until(async () => recoveries() > before && (await a.sql(`SELECT ${listeners}`)).length === 2);
  expect(feed.indexes).toEqual([0, 1, 2]);
});
