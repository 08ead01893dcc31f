import { RequestTimeoutException } from '@nestjs/common';
import { timeout } from 'rxjs';
import { DataSource, EntitySchema } from 'typeorm';
import { STAFF } from '../../examples/own-routes/access.js';
import { AppModule } from '../../examples/own-routes/app.module.js';
import { embeddedDriver } from '../../src/database/embedded.js';
import {
  installGlobals,
  INTERCEPTORS,
  MISSING_ID,
  moduleOf,
  startHost,
  useHost,
  WORKER,
} from '../library/host.js';
import { Api, approval, delta, outcome } from '../support/api.js';
import { createDatabase, onPostgres } from '../support/database.js';
import { until } from '../support/until.js';

/** Named like one of Runfeed's tables, and on PostgreSQL in the same database. */
const HostRun = new EntitySchema({ name: 'runs', columns: { title: { type: 'text', primary: true } } });
let hostFiles;

async function connectHost({ databaseUrl }) {
  hostFiles = onPostgres ? undefined : await createDatabase();
  const place = onPostgres ? { url: databaseUrl } : { driver: await embeddedDriver(hostFiles.settings) };
  return new DataSource({ type: 'postgres', entities: [HostRun], synchronize: true, ...place }).initialize();
}

let hostDatabase;
const host = useHost(async (settings) => {
  hostDatabase = await connectHost(settings);
  return moduleOf({
    imports: [AppModule.register({ ...settings, maxFollowersPerTenant: 2, heartbeatS: 0.1 })],
    providers: [
      { provide: DataSource, useValue: hostDatabase },
      { provide: 'disconnect', useValue: { onApplicationShutdown: () => hostDatabase.destroy() } },
    ],
  });
}, installGlobals);
afterAll(() => hostFiles?.drop());

STAFF.set('outsider', { company: 'globex', teams: ['support', 'leads'] });

const as = (user, { url } = host) =>
  Object.assign(new Api(`${url}/api/tasks/`), { authorization: { 'x-user': user } });
const startTask = async ({ store } = host) =>
  (await store.createRun('acme', { agent_name: 'billing', labels: { team: 'support' } }, WORKER)).run.run_id;
const append = (id, events, { store } = host) => store.append('acme', id, { events }, WORKER);
const finish = (id) => host.store.finish('acme', id, { status: 'success' }, WORKER);
const slotsFreed = ({ gauge } = host) => until(async () => (await gauge('followers')) === 0);
const steps = (feed) => feed.events.map(({ step }) => step);

afterEach(async () => {
  await slotsFreed();
  host.intercept = INTERCEPTORS['maps results'];
  expect([...host.caught.splice(0), ...host.errors.splice(0)]).toEqual([]);
});

describe('the routes', () => {
  test('serve pending state, an approval and history in their own shapes', async () => {
    const [id, lead] = [await startTask(), as('support-lead')];
    expect(await lead.ok('GET', `${id}/review`)).toEqual({ result: { review: null } });
    await append(id, [{ event_type: 'llm.completed', data: { input_tokens: 7, prompt: 'private' } }]);
    const { pause_id } = await host.store.pause('acme', id, approval(), WORKER);
    expect((await lead.ok('GET', `${id}/review`)).result.review).toEqual({
      reviewId: pause_id,
      actions: [{ name: 'refund', params: { amount: 40 } }],
    });

    const decision = { reviewId: pause_id, approve: true };
    expect(outcome(await as('support-agent').post(`${id}/decision`, decision))).toBe('403 not_an_approver');
    expect(await lead.ok('POST', `${id}/decision`, decision)).toEqual({ result: { state: 'queued' } });
    expect(outcome(await lead.post(`${id}/decision`, decision))).toBe('409 pause_mismatch');

    expect((await lead.ok('GET', `${id}/steps?after=0`)).result).toEqual([
      { step: 1, what: 'llm.completed', details: { input_tokens: 7 } },
      expect.objectContaining({ what: 'run.paused' }),
      { step: 3, what: 'run.resumed', details: expect.objectContaining({ answered_by: 'support-lead' }) },
    ]);
  });

  test("leave a bad DTO to the host's pipe and filter", async () => {
    const response = await as('support-lead').post(`${await startTask()}/decision`, {
      reviewId: MISSING_ID,
      approve: 'false',
    });
    expect([response.status, response.body]).toEqual([400, { caughtByHost: true }]);
    expect(host.caught.splice(0)).toHaveLength(1);
  });

  test.each(['review', 'steps', 'live'])(
    'give another team and another company the 404 of a missing run: %s',
    async (route) => {
      const id = await startTask();
      const missing = await as('support-lead').get(`${MISSING_ID}/${route}`);
      expect(outcome(missing)).toBe('404 run_not_found');
      for (const user of ['sales-agent', 'outsider'])
        expect((await as(user).get(`${id}/${route}`)).text).toBe(missing.text);
    },
  );

  test("leave the host's TypeORM connection as it was", async () => {
    await startTask();
    expect(host.app.get(DataSource)).toBe(hostDatabase);
    expect(hostDatabase.entityMetadatas.map(({ name }) => name)).toEqual(['runs']);
    await hostDatabase.getRepository(HostRun).insert({ title: 'ours' });
    expect(await hostDatabase.query('SELECT * FROM runs')).toEqual([{ title: 'ours' }]);
  });
});

const interceptors = { ...INTERCEPTORS, 'times out': (_, next) => next.handle().pipe(timeout(50)) };

describe.each(Object.keys(interceptors))('the feed, behind an interceptor that %s,', (name) => {
  beforeEach(() => void (host.intercept = interceptors[name]));

  test('keeps the status of each refusal, which takes no slot', async () => {
    const [id, finished, agent] = [await startTask(), await startTask(), as('support-agent')];
    await finish(finished);
    const after = (index) => ({ 'last-event-id': index });
    expect(outcome(await as('nobody').get(`${id}/live`))).toBe('401 unauthenticated');
    expect(outcome(await agent.get(`${MISSING_ID}/live`))).toBe('404 run_not_found');
    expect(outcome(await agent.get('seven/live'))).toBe('400 invalid_argument');
    expect(outcome(await agent.get(`${id}/live`, after('1e3')))).toBe('400 invalid_argument');
    expect(outcome(await agent.get(`${id}/live`, after('5')))).toBe('409 cursor_ahead');
    expect(outcome(await agent.get(`${finished}/live`, after('1')))).toBe('204');
    expect(await host.gauge('followers')).toBe(0);

    const open = [await agent.feed(`${id}/live`), await agent.feed(`${id}/live`)];
    const full = await agent.get(`${id}/live`);
    expect([outcome(full), full.headers.get('retry-after')]).toEqual(['503 feed_full', '5']);
    expect(outcome(await agent.get(`${finished}/live`, after('1')))).toBe('204');
    expect(await host.gauge('followers')).toBe(2);
    for (const feed of open) feed.close();
  });

  test('resumes after Last-Event-ID, and ends with a frame that has no id', async () => {
    const id = await startTask();
    await append(id, [delta('a'), delta('b')]);
    const feed = await as('support-agent').feed(`${id}/live`, { 'last-event-id': '0' });
    expect(feed.headers).toMatchObject({ 'content-type': 'text/event-stream', 'x-accel-buffering': 'no' });
    await until(() => feed.comments.includes('keepalive'));
    await append(id, [delta('c')]);
    await finish(id);
    await feed.done;
    expect(steps(feed)).toEqual([1, 2, 3, 4]);
    expect(feed.frames[2]).toEqual({
      id: '3',
      data: { step: 3, what: 'message.delta', details: delta('c').data },
    });
    expect(feed.text.match(/^id:.*/gm)).toEqual(['id: 1', 'id: 2', 'id: 3', 'id: 4']);
    expect(feed.text).toMatch(/\n\nevent: end\ndata: {"reason":"terminal","cursor":4}\n\n$/);
  });
});

describe('a slot is freed', () => {
  test('when the client leaves while an interceptor holds the request', async () => {
    const leave = new AbortController();
    host.intercept = () => (leave.abort(), new Promise(() => undefined));
    const request = fetch(`${host.url}/api/tasks/${await startTask()}/live`, {
      headers: { 'x-user': 'support-agent' },
      signal: leave.signal,
    });
    await expect(request).rejects.toThrow('aborted');
    await slotsFreed();
    expect(await host.gauge('watchedRuns')).toBe(0);
  });

  test('when an interceptor refuses the request after its admission', async () => {
    host.intercept = () => Promise.reject(new RequestTimeoutException());
    expect((await as('support-agent').get(`${await startTask()}/live`)).status).toBe(408);
    expect(host.caught.splice(0)).toHaveLength(1);
    await slotsFreed();
  });

  test('when the reader leaves the team or the company, which ends the feed', async () => {
    const id = await startTask();
    for (const user of ['mover', 'leaver']) STAFF.set(user, { company: 'acme', teams: ['support'] });
    const feeds = [await as('mover').feed(`${id}/live`), await as('leaver').feed(`${id}/live`)];
    await Promise.all(feeds.map((feed) => feed.received(1)));
    STAFF.set('mover', { company: 'acme', teams: ['sales'] }).delete('leaver');
    await Promise.all(feeds.map((feed) => feed.done));
    expect(feeds.map((feed) => feed.end)).toEqual(Array(2).fill({ reason: 'access_ended', cursor: 0 }));
  });
});

describe('with a stalled reader', () => {
  /** More than the kernel's socket buffers hold. */
  async function stall(on) {
    const id = await startTask(on);
    for (let round = 0; round < 4; round++) await append(id, Array(7).fill(delta('x'.repeat(500_000))), on);
    const feed = await as('support-agent', on).feed(`${id}/live`);
    feed.response.pause();
    return feed;
  }

  test('the deadline closes its socket, while a reader that keeps up gets an end frame', async () => {
    const database = await createDatabase();
    const brief = await startHost(
      {},
      AppModule.register({ ...database.settings, maxDurationS: 1 }),
      installGlobals,
    );
    try {
      const stalled = await stall(brief);
      const healthy = await as('support-agent', brief).feed(`${await startTask(brief)}/live`);
      await healthy.done;
      expect(healthy.end.reason).toBe('max_duration');
      await slotsFreed(brief);
      const server = brief.app.getHttpServer();
      await until(() => new Promise((resolve) => server.getConnections((_, count) => resolve(count === 0))));
      stalled.response.resume();
      await stalled.done;
      expect(steps(stalled)).not.toContain(28);
    } finally {
      await brief.app.close();
      await database.drop();
    }
  });

  test('shutdown does not hang, and tells the other readers', async () => {
    const stalled = await stall(host);
    const healthy = await as('support-agent').feed(`${await startTask()}/live`);
    await healthy.received(1);
    const { app } = host;
    host.app = undefined;
    await app.close();
    await healthy.done;
    expect(healthy.end).toEqual({ reason: 'shutdown', cursor: 0 });
    stalled.close();
  });
});
