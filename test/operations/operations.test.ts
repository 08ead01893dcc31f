import { Erasure } from '../../src/store/upkeep/erasure.js';
import { Api, approval, delta, outcome, ROOT_KEY } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';
import { serve } from '../support/service.js';
import { range, until } from '../support/until.js';

const ORIGIN = 'https://admin.example.com';
const SETTINGS = { corsOrigins: [ORIGIN], logLevel: 'debug', retentionDays: 30 };
const keep = useCleanup(afterAll);
let database, service, owner, anyone;

async function start() {
  service = await serve(SETTINGS, { database });
  owner = await service.root.issue();
  anyone = new Api(service.url);
}

beforeAll(async () => {
  database = await keep(createDatabase());
  await start();
  await keep({ stop: () => service.stop() });
});

const logged = (requestId) =>
  until(() => service.logs.map((line) => JSON.parse(line)).find((line) => line.request_id === requestId));

test('health and readiness are open, and metrics need an all-tenant credential', async () => {
  for (const path of ['/health', '/ready']) expect(await anyone.ok('GET', path)).toEqual({ status: 'ok' });
  expect(outcome(await anyone.get('/metrics'))).toBe('401 unauthenticated');
  expect(outcome(await owner.get('/metrics'))).toBe('403 forbidden');
  const scraper = await service.root.issue({ all_tenants: true, scopes: ['runs:all'] });
  expect((await scraper.get('/metrics')).headers.get('content-type')).toMatch(/^text\/plain;.*version=0.0.4/);
  expect(outcome(await scraper.get('/runs'))).toBe('403 forbidden');
});

test('metrics count followers, ends, appends and delay, with no label for a tenant or a run', async () => {
  const metric = (name) => service.root.metric(`runfeed_${name}`);
  const runId = await owner.startRun();
  const feeds = await Promise.all(range(3).map(() => owner.feed(`/runs/${runId}/live`)));
  expect([await metric('followers'), await metric('watched_runs')]).toEqual([3, 1]);
  await owner.append(runId, delta('a'), delta('b'));
  feeds[0].close();
  await until(async () => (await metric('followers')) === 2);
  await owner.finish(runId);
  await until(async () => (await metric('followers')) === 0);
  await until(() => metric('listener_healthy'));

  expect(await metric('feed_ends_total{reason="terminal"}')).toBe(2);
  expect(await metric('feed_ends_total{reason="client_left"}')).toBe(1);
  expect(await metric('appended_events_total')).toBe(2);
  expect(await metric('delivery_delay_seconds_count')).toBe(2);
  const labels = (await service.root.get('/metrics')).text.match(/\w+(?==")/g);
  expect([...new Set(labels)].sort()).toEqual(['code', 'le', 'reason']);
});

describe('the log', () => {
  test("has a line for a request, under the id that it was answered with, the caller's own if that is plain", async () => {
    const runId = await owner.startRun();
    const made = (await owner.get(`/runs/${runId}`, { 'x-request-id': 'not "plain"' })).headers.get(
      'x-request-id',
    );
    expect(made).toMatch(/^[\da-f-]{36}$/);
    expect(await logged(made)).toMatchObject({
      method: 'GET',
      route: '/runs/:run_id',
      status: 200,
      key_id: owner.keyId,
      run_id: runId,
    });
    await anyone.get('/runs', { 'x-request-id': 'trace-1' });
    expect(await logged('trace-1')).toMatchObject({ status: 401, code: 'unauthenticated' });
  });

  test('shows the refused entries of a request that succeeded, and the metrics count them', async () => {
    const refusals = async () =>
      (await service.root.metric('runfeed_problems_total{code="run_not_found"}')) || 0;
    const before = await refusals();
    const appends = range(2).map(() => ({ run_id: crypto.randomUUID(), claim_id: crypto.randomUUID() }));
    await owner.post('/appends', { appends }, { 'x-request-id': 'entries-1' });
    expect(await logged('entries-1')).toMatchObject({ status: 200, code: 'run_not_found' });
    expect(await refusals()).toBe(before + 2);
  });

  test('does not show a request whose client left as a success', async () => {
    const leaving = new AbortController();
    const claim = fetch(`${service.url}/claims`, {
      method: 'POST',
      headers: { ...owner.authorization, 'content-type': 'application/json', 'x-request-id': 'left' },
      body: JSON.stringify({ agent_name: 'none', wait_s: 60 }),
      signal: leaving.signal,
    });
    await until(() => service.root.metric('runfeed_waiting_claims'));
    leaving.abort();
    await expect(claim).rejects.toThrow();
    expect((await logged('left')).status).toBe(499);
  });

  test('never holds a key or a payload, even when the database quotes one in an error', async () => {
    const secret = 'confidential';
    const runId = await owner.startRun({ input: secret, labels: { note: secret } });
    await owner.append(runId, delta(secret));
    await owner.post(`/runs/${runId}/events`, `{"events": ${secret}`);
    await owner.get(`/${secret}?access_token=${owner.key}`);
    await new Api(service.url, `rf_${secret}`).get(`/runs?label=note:${secret}`);
    await service.sql(
      'ALTER TABLE runfeed.checkpoints ADD CONSTRAINT quoting CHECK (checkpoint::integer > 0) NOT VALID',
    );
    const failed = await owner.post(`/runs/${runId}/pauses`, approval({ checkpoint: secret }), {
      'x-request-id': 'trace-2',
    });
    await service.sql('ALTER TABLE runfeed.checkpoints DROP CONSTRAINT quoting');

    expect(outcome(failed)).toBe('500 internal');
    await logged('trace-2');
    expect(service.logs.join('')).toContain('Request trace-2 failed: QueryFailedError 22P02');
    for (const text of [secret, owner.key, ROOT_KEY])
      expect(service.logs.join('') + failed.text).not.toContain(text);
  });
});

describe('CORS', () => {
  const allowed = ({ headers }) => headers.get('access-control-allow-origin');
  const preflight = (path, origin) =>
    anyone.send('OPTIONS', path, undefined, { origin, 'access-control-request-method': 'POST' });

  test('a listed origin may call every API route, with the headers that clients send, and no other may', async () => {
    const { paths } = await anyone.ok('GET', '/docs-json');
    const routes = Object.keys(paths).filter((path) => !['/health', '/ready', '/metrics'].includes(path));
    expect(routes.length).toBeGreaterThan(15);
    for (const path of routes.map((route) => route.replace(/{\w+}/, 'id'))) {
      const response = await preflight(path, ORIGIN);
      expect([path, response.status, allowed(response)]).toEqual([path, 204, ORIGIN]);
      expect(response.headers.get('access-control-allow-headers')).toMatch(
        /Authorization.*Last-Event-ID,Idempotency-Key/,
      );
      expect(allowed(await preflight(path, `${ORIGIN}.example.org`))).toBeNull();
    }
  });

  test('it can read refusals, Retry-After and feeds', async () => {
    const refusal = await anyone.get('/runs', { origin: ORIGIN });
    expect([refusal.status, allowed(refusal)]).toEqual([401, ORIGIN]);
    expect(refusal.headers.get('access-control-expose-headers')).toContain('Retry-After');
    const feed = await owner.feed('/live', { origin: ORIGIN });
    feed.close();
    expect(feed.headers).toMatchObject({ 'access-control-allow-origin': ORIGIN, vary: 'Origin' });
  });
});

describe('upkeep', () => {
  const runs = {};
  const keys = {};

  /** What is left of a run once the day has passed for which `GET /live` keeps word of its erasure. */
  async function rowsOf(runId) {
    await service.sql(
      "UPDATE runfeed.former_access SET ended_at = now() - interval '25 hours' WHERE run_id = $1",
      [runId],
    );
    await service.app.get(Erasure).forgetFormerAccess();
    const tables = await service.sql(
      "SELECT table_name FROM information_schema.columns WHERE table_schema = 'runfeed' AND column_name = 'run_id'",
    );
    let rows = 0;
    for (const { table_name } of tables)
      rows += (await service.sql(`SELECT FROM runfeed.${table_name} WHERE run_id = $1`, [runId])).length;
    return rows;
  }

  // These sweeps run at start and then once a minute, so the service is restarted on what they should find.
  beforeAll(async () => {
    for (const name of ['old', 'recent', 'waiting', 'interrupted']) {
      const runId = (runs[name] = await owner.startRun());
      await owner.ok('POST', `/runs/${runId}/events`, { events: [delta(name)] }, { 'idempotency-key': 'k' });
      await owner.pause(runId);
      if (name !== 'waiting') await owner.ok('POST', `/runs/${runId}/cancel`);
    }
    const age = (days, runId) =>
      service.sql('UPDATE runfeed.runs SET status_at = now() - make_interval(days => $1) WHERE id = $2', [
        days,
        runId,
      ]);
    await Promise.all([age(31, runs.old), age(29, runs.recent), age(400, runs.waiting)]);
    await service.sql(
      `INSERT INTO runfeed.runs SELECT (jsonb_populate_record(r, jsonb_build_object('id', gen_random_uuid(), 'agent_name', 'old'))).*
       FROM runfeed.runs r, generate_series(1, 450) WHERE id = $1`,
      [runs.old],
    );

    await service.sql(
      "INSERT INTO runfeed.event_chunks SELECT $1, n, n, now(), '{}', '' FROM generate_series(10, 1300) n",
      [runs.interrupted],
    );
    await service.sql(
      'CREATE TABLE pin (run_id uuid, last_index integer, FOREIGN KEY (run_id, last_index) REFERENCES runfeed.event_chunks)',
    );
    await service.sql('INSERT INTO pin VALUES ($1, 0)', [runs.interrupted]);
    expect(outcome(await service.root.delete(`/runs/${runs.interrupted}`))).toBe('500 internal');
    expect(outcome(await owner.get(`/runs/${runs.interrupted}/events`))).toBe('404 run_not_found');
    await service.sql('DROP TABLE pin');

    for (const name of ['dead', 'live']) keys[name] = (await service.root.issue({ expires_in_s: 600 })).keyId;
    await service.sql("UPDATE runfeed.keys SET expires_at = now() - interval '1 second' WHERE id = $1", [
      keys.dead,
    ]);
    await service.stop();
    await start();
  });

  test('retention erases every run that finished too long ago, and no other', async () => {
    await until(async () => (await owner.ok('GET', '/runs?agent_name=old')).items.length === 0);
    await until(async () => (await rowsOf(runs.old)) === 0);
    expect(outcome(await owner.get(`/runs/${runs.old}`))).toBe('404 run_not_found');
    expect(await owner.history(runs.recent)).toHaveLength(4);
    expect(await owner.history(runs.waiting)).toHaveLength(3);
  });

  test('an erasure that was interrupted is finished', async () => {
    expect(await until(async () => (await rowsOf(runs.interrupted)) === 0)).toBe(true);
  });

  test('expired keys are purged', async () => {
    const stored = () => service.sql('SELECT id FROM runfeed.keys WHERE id = ANY($1)', [Object.values(keys)]);
    await until(async () => (await stored()).length < 2);
    expect(await stored()).toEqual([{ id: keys.live }]);
  });
});
