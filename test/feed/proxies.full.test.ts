import compression from 'compression';
import { delta, outcome } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';
import { followInLockstep } from '../support/lockstep.js';
import { connect } from '../support/postgres.js';
import { spawnService } from '../support/process.js';
import { startNginx, startPgBouncer } from '../support/proxies.js';
import { serve } from '../support/service.js';
import { range, until } from '../support/until.js';

const keep = useCleanup(afterEach);

/** Follows as a browser does, asking for compression. */
async function followThrough(front, service) {
  const writer = await service.root.issue();
  const reader = writer.on(front);
  reader.authorization['accept-encoding'] = 'gzip';
  await followInLockstep({ writer, reader, readerRoot: service.root });
  const [{ run_id }] = (await reader.ok('GET', '/runs')).items;
  expect((await reader.get(`/runs/${run_id}/events`)).headers.get('content-encoding')).toBe('gzip');
}

test('behind nginx, each small event arrives before the next is appended', async () => {
  const service = await keep(serve());
  await followThrough(await keep(startNginx(service.url)), service);
});

test('behind compression(), each small event arrives before the next is appended', async () => {
  const service = await keep(serve({}, { beforeListen: (app) => app.use(compression()) }));
  await followThrough(service, service);
});

describe('through PgBouncer in transaction mode', () => {
  let database, bouncer;
  beforeEach(async () => {
    database = await keep(createDatabase());
    bouncer = await keep(startPgBouncer(database.url));
  });

  const start = (settings) => keep(serve({ databaseUrl: bouncer.url, ...settings }, { database }));
  const warnings = (log) => log.split('\n').filter((line) => /"level":"(warn|error)"/.test(line));

  test('instances migrate, and feeds and claims work by quick polling, with one warning that says what to set', async () => {
    const [a, b] = await Promise.all([start(), keep(spawnService({ env: { DATABASE_URL: bouncer.url } }))]);
    const writer = await a.root.issue();
    await until(() => warnings(b.stdout).length > 0);
    expect(
      await followInLockstep({ writer, reader: writer.on(b), readerRoot: b.root, appends: 21 }),
    ).toBeLessThan(500);

    const runIds = await Promise.all(range(20).map(() => writer.startRun()));
    const feeds = await Promise.all(runIds.map((runId) => writer.on(b).feed(`/runs/${runId}/live`)));
    await Promise.all(
      runIds.map(async (runId) => {
        for (const at of range(20)) await writer.on(at % 2 ? a : b).append(runId, delta(`${at}`));
        await writer.finish(runId);
      }),
    );
    await Promise.all(feeds.map((feed) => feed.done));
    for (const feed of feeds) expect(feed.indexes).toEqual(range(22));
    expect(warnings(b.stdout)).toEqual([expect.stringContaining('RUNFEED_LISTEN_DATABASE_URL')]);
    expect(await b.root.metric('runfeed_listener_healthy')).toBe(0);
  });

  test('a direct connection for hints brings them back', async () => {
    const service = await start({ listenDatabaseUrl: database.url });
    await until(() => service.root.metric('runfeed_listener_healthy'));
    expect(warnings(service.logs.join(''))).toEqual([]);
  });

  test('a statement that takes too long is cancelled at the server', async () => {
    const service = await start({ statementTimeoutS: 1, listenDatabaseUrl: database.url });
    const holder = await keep(connect(database.url));
    await holder.sql('BEGIN; LOCK runfeed.receipts');
    const runId = await service.root.startRun({ tenant_id: 'acme' });
    const append = () =>
      service.root.post(`/runs/${runId}/events`, { events: [delta('a')] }, { 'idempotency-key': 'k' });
    expect(outcome(await append())).toBe('503 unavailable');
    await until(async () => (await holder.lockWaits()) === 0);
    await holder.sql('ROLLBACK');
    expect((await append()).body.first_sequence_index).toBe(1);
  });
});
