import { randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import sql from 'sql-template-tag';
import { RunfeedClient } from '../../src/client/index.js';
import { Database } from '../../src/database/database.js';
import { SenderPool } from '../../src/webhooks/delivery/sender-pool.js';
import { outcome } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { useService } from '../support/service.js';
import { watchStatements } from '../support/statements.js';
import { range, until } from '../support/until.js';
import {
  createWebhook,
  LOOPBACK,
  MANAGER_SCOPES,
  newTenant,
  SECRET_PATH,
  startReceiver,
} from './receiver.js';

const service = useService({ ...LOOPBACK, logLevel: 'debug' });
const keep = useCleanup(afterEach);
let receiver;
beforeEach(async () => void (receiver = await keep(startReceiver())));

const listed = async (api) => (await api.ok('GET', '/webhooks')).items.map((each) => each.webhook_id);

test('an instance without webhooks only asks whether there are any', async () => {
  const statements = await watchStatements(service).statementsOf(/webhook/, async () => {
    await (await service.root.issue()).startRun();
    await service.app.get(SenderPool).sync();
  });
  expect([...new Set(statements.map(({ statement }) => statement.text))]).toEqual([
    expect.stringMatching(/^SELECT/),
  ]);
});

test('only a stored key with both scopes and no run makes a webhook', async () => {
  const { issue, worker } = await newTenant(service);
  const refused = [
    service.root,
    await issue({ scopes: ['runs:read'] }),
    await issue({ scopes: ['webhooks:manage'] }),
    await issue({ scopes: MANAGER_SCOPES, run_id: await worker.startRun() }),
  ];
  for (const api of refused)
    expect(outcome(await api.post('/webhooks', { url: receiver.url }))).toBe('403 forbidden');
});

test('bad input is refused by name, and never repeated', async () => {
  const { manager } = await newTenant(service);
  const { url } = receiver;
  for (const [field, body] of [
    ['url', {}],
    ['url', { url: 'hidden' }],
    ['url', { url: url.replace('http', 'ftp') }],
    ['url', { url: url.replace('//', '//user:hidden@') }],
    ['url', { url: url + 'x'.repeat(2_048) }],
    ['event_types', { url, event_types: [] }],
    ['event_types', { url, event_types: ['message.delta'] }],
    ['agent_name', { url, agent_name: '' }],
    ['format', { url, format: 'hidden' }],
  ]) {
    const response = await manager.post('/webhooks', body);
    expect([outcome(response), response.body.detail]).toEqual([
      '400 invalid_argument',
      expect.stringContaining(field),
    ]);
    expect(response.text).not.toContain('hidden');
  }
  expect(await listed(manager)).toEqual([]);
});

test("the secret and the URL's path are in no read and no log", async () => {
  const { manager, worker, tenant_id } = await newTenant(service);
  receiver.answer = (response) => response.writeHead(500).end(`No route ${SECRET_PATH}`);
  const webhook = await keep(
    createWebhook(manager, receiver, { event_types: ['run.started'], format: null }),
  );
  const { secret } = await manager.ok('POST', `${webhook.path}/rotate-secret`);
  await worker.startRun();
  const seen = [await webhook.logged(1), await manager.ok('GET', '/webhooks'), service.logs];
  expect(seen[1].items).toEqual([
    {
      webhook_id: webhook.webhook_id,
      origin: receiver.origin,
      format: 'standard',
      event_types: ['run.started'],
      agent_name: null,
      tenant_id,
      all_tenants: false,
      key_id: manager.keyId,
      created_by: 'owner',
      created_at: webhook.created_at,
      disabled_at: null,
      consecutive_failures: 1,
    },
  ]);
  const all = JSON.stringify([seen, (await service.root.get('/metrics')).text]);
  for (const hidden of [webhook.secret, secret, SECRET_PATH]) expect(all).not.toContain(hidden);
});

test('its creator and runs:all manage a webhook, and to anyone else it does not exist', async () => {
  const { manager, worker, issue } = await newTenant(service);
  const webhook = await createWebhook(manager, receiver);
  const runId = await worker.startRun();
  const [{ delivery_id }] = await webhook.logged(1);
  const tryAll = async (api, path) => [
    await api.get(`${path}/deliveries`),
    await api.post(`${path}/deliveries/${delivery_id}/resend`),
    await api.post(`${path}/rotate-secret`),
    await api.delete(path),
  ];
  const problem = ({ status, body }) => [status, body.code, body.detail];
  const missing = (await tryAll(manager, `/webhooks/${randomUUID()}`)).map(problem);
  expect(missing.map(([status]) => status)).toEqual([404, 404, 404, 404]);

  const everything = [...MANAGER_SCOPES, 'runs:all'];
  for (const stranger of [
    await issue({ subject: 'colleague', scopes: MANAGER_SCOPES }),
    await issue({ scopes: everything, run_id: runId }),
    await issue({ scopes: everything, tenant_id: 'globex' }),
    await issue({ scopes: everything, tenant_id: null }),
  ]) {
    expect(await listed(stranger)).toEqual([]);
    expect((await tryAll(stranger, webhook.path)).map(problem)).toEqual(missing);
  }
  expect((await tryAll(worker, webhook.path)).map(({ status }) => status)).toEqual([403, 403, 403, 403]);

  const admin = await issue({ subject: 'admin', scopes: ['webhooks:manage', 'runs:all'] });
  for (const api of [manager, admin, service.root]) expect(await listed(api)).toContain(webhook.webhook_id);
  expect((await tryAll(admin, webhook.path)).map(({ status }) => status)).toEqual([200, 204, 200, 204]);
  expect((await tryAll(manager, webhook.path)).map(problem)).toEqual(missing);
  const left = `SELECT FROM runfeed.webhooks WHERE id = $1 UNION ALL SELECT FROM runfeed.webhook_attempts WHERE webhook_id = $1`;
  await until(async () => (await service.sql(left, [webhook.webhook_id])).length === 0);
});

test("a tenant has 20 webhooks, however they race, and a dead key's do not count", async () => {
  const { manager, issue } = await newTenant(service);
  const create = (api) => api.post('/webhooks', { url: receiver.url }).then(outcome);
  const outcomes = await Promise.all(range(24).map(() => create(manager)));
  expect(outcomes.sort()).toEqual([
    ...range(20).map(() => '201'),
    ...range(4).map(() => '409 too_many_webhooks'),
  ]);

  const first = await manager.ok('GET', '/webhooks?limit=15');
  const rest = await manager.ok('GET', `/webhooks?cursor=${first.next_cursor}`);
  expect([...first.items, ...rest.items].map((each) => each.webhook_id)).toEqual(await listed(manager));
  expect([rest.items.length, rest.next_cursor]).toEqual([5, null]);

  const successor = await issue({ scopes: MANAGER_SCOPES });
  expect(await create(successor)).toBe('409 too_many_webhooks');
  expect(await create((await newTenant(service)).manager)).toBe('201');
  await service.root.delete(`/keys/${manager.keyId}`);
  expect(await listed(successor)).toEqual([]);
  expect(await create(successor)).toBe('201');
});

test('the client has every route', async () => {
  const { manager, worker } = await newTenant(service);
  const { webhooks } = new RunfeedClient({ url: service.url, token: manager.key });
  const { webhook_id, secret } = await webhooks.create({ url: receiver.url });
  expect((await webhooks.list({ limit: 1 })).items).toMatchObject([{ webhook_id }]);
  expect((await webhooks.rotateSecret(webhook_id, { overlap_s: 60 })).secret).not.toBe(secret);
  await worker.startRun();
  const { delivery_id } = await until(async () => (await webhooks.listDeliveries(webhook_id)).items[0]);
  await webhooks.resend(webhook_id, delivery_id);
  await receiver.got(2);
  await expect(webhooks.resend(webhook_id, randomUUID())).rejects.toMatchObject({ code: 'not_found' });
  await expect(webhooks.delete('..')).rejects.toMatchObject({ code: 'invalid_argument' });
  await webhooks.delete(webhook_id);
  expect((await webhooks.list()).items).toEqual([]);
});

test('the error of a failed statement carries none of its values, in a transaction or outside one', async () => {
  const database = service.app.get(Database);
  const statement = sql`SELECT ${'whsec_hidden'}::text FROM runfeed.no_such_table`;
  for (const run of [
    () => database.rows(statement),
    () => database.transaction((session) => session.rows(statement)),
  ]) {
    const logged = inspect(await run().catch((error) => error), { depth: null });
    expect(logged).toContain('no_such_table');
    expect(logged).not.toContain('whsec_hidden');
  }
});
