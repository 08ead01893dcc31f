import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { Webhook } from 'standardwebhooks';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';
import { spawnService } from '../support/process.js';
import { startPgBouncer } from '../support/proxies.js';
import { range, until } from '../support/until.js';
import { answering, createWebhook, newTenant, startReceiver } from './receiver.js';

const keep = useCleanup(afterEach);
const start = (database, env = {}) =>
  keep(spawnService(database, { RUNFEED_WEBHOOK_ALLOW: '127.0.0.1/32', ...env }));

/** Leaves one event delivered, one with a retry, and 40 under way or waiting. From then on the receiver accepts all. */
async function leaveWorkOpen(service) {
  const [{ manager, worker }, receiver] = [await newTenant(service), await keep(startReceiver())];
  const webhook = await createWebhook(manager, receiver);
  await worker.startRun();
  await receiver.got(1);
  receiver.answer = answering(500);
  const open = [await worker.startRun()];
  await webhook.logged(2);
  receiver.answer = () => undefined;
  open.push(...(await Promise.all(range(40).map(() => worker.startRun()))));
  await until(() => new Set(receiver.runIds()).size >= 34);
  const accepted = new Set();
  receiver.answer = (response, { json }) => (accepted.add(json.data.run.run_id), response.end());
  const expectAllSent = async () => {
    await until(() => open.every((id) => accepted.has(id)), 40_000);
    expect(accepted.size).toBe(open.length);
  };
  return { expectAllSent };
}

test('the embedded database sends after kill -9 what was open, and not what was done', async () => {
  const database = await keep(createDatabase('embedded'));
  const first = await start(database);
  const { expectAllSent } = await leaveWorkOpen(first);
  await first.stop('SIGKILL');
  await start(database);
  await expectAllSent();
});

test.each(['SIGKILL', 'SIGTERM'])(
  'another instance takes over after %s, through PgBouncer',
  async (signal) => {
    const database = await keep(createDatabase());
    const env = { DATABASE_URL: (await keep(startPgBouncer(database.url))).url };
    const first = await start(database, env);
    const { expectAllSent } = await leaveWorkOpen(first);
    await first.stop(signal);
    await start(database, env);
    await expectAllSent();
    expect(first.stdout).not.toContain('"level":"error"');
  },
);

test("one instance sends each event once, and hears of another's by a hint", async () => {
  const database = await keep(createDatabase());
  const instances = [await start(database), await start(database)];
  const [{ manager, worker }, receiver] = [await newTenant(instances[0]), await keep(startReceiver())];
  const webhook = await createWebhook(manager, receiver);
  const held = await until(async () => {
    const counts = await Promise.all(instances.map(({ root }) => root.metric('runfeed_webhooks')));
    return counts[0] + counts[1] === 1 && counts;
  });
  const other = instances[held.indexOf(0)];
  const delays = [];
  for (const count of range(11, 1)) {
    await worker.on(other).startRun();
    const startedAt = Date.now();
    delays.push((await receiver.got(count)).at(-1).at - startedAt);
  }
  // By polling alone, each would wait for most of a second.
  expect(delays.sort((one, two) => one - two)[5]).toBeLessThan(500);

  const [{ delivery_id }] = await webhook.logged(11);
  expect(receiver.requests).toHaveLength(11);
  await manager.on(other).ok('POST', `${webhook.path}/deliveries/${delivery_id}/resend`);
  await receiver.got(12);
});

test('an instance that is alive but has lost its lease sends and saves no more, until it has one again', async () => {
  const database = await keep(createDatabase());
  const service = await start(database);
  const client = new pg.Client(database.url);
  await client.connect();
  await keep({ stop: () => client.end() });
  const held = [];
  const receiver = await keep(startReceiver((response) => held.push(response)));
  const { manager, worker } = await newTenant(service);
  const webhook = await createWebhook(manager, receiver);
  const underWay = await worker.startRun();
  await receiver.got(1);

  const rival = randomUUID();
  await client.query("INSERT INTO runfeed.webhook_leases VALUES ($1, now() + interval '1 hour')", [rival]);
  await client.query('UPDATE runfeed.webhooks SET lease_id = $1', [rival]);
  held.forEach((receiver.answer = answering(200)));
  const later = await worker.startRun();
  await until(async () => (await service.root.metric('runfeed_webhooks')) === 0);
  expect([receiver.runIds(), await webhook.deliveries()]).toEqual([[underWay], []]);

  await client.query('DELETE FROM runfeed.webhook_leases WHERE id = $1', [rival]);
  await webhook.logged(2);
  expect(receiver.runIds().sort()).toEqual([underWay, underWay, later].sort());
});

test("HTTPS delivers to a trusted certificate, and only under that certificate's name", async () => {
  const [key, cert] = ['receiver.key', 'receiver.crt'].map((name) => join(process.env.TEST_FOLDER, name));
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost';
  execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'pipe' });
  const receiver = await keep(
    startReceiver(answering(204), { key: readFileSync(key), cert: readFileSync(cert) }),
  );
  const service = await start(await keep(createDatabase()), { NODE_EXTRA_CA_CERTS: cert });
  const { manager, worker } = await newTenant(service);
  const named = await createWebhook(manager, { url: receiver.url.replace('127.0.0.1', 'localhost') });
  const misnamed = await createWebhook(manager, receiver);
  await worker.startRun();

  expect(await named.logged(1)).toMatchObject([{ outcome: 'delivered', status_code: 204 }]);
  expect((await misnamed.logged(1))[0].error).toContain('TLS failed');
  expect(receiver.requests).toHaveLength(1);
  const [{ body, headers }] = receiver.requests;
  expect(new Webhook(named.secret).verify(body, headers)).toMatchObject({ type: 'run.started' });
});
