import { Metrics, RunfeedModule, WebhooksService } from 'runfeed';
import { moduleOf, startHost, WORKER } from '../library/host.js';
import { useCleanup } from '../support/cleanup.js';
import { createDatabase } from '../support/database.js';
import { runfeed } from '../support/process.js';
import { LOOPBACK, startReceiver } from './receiver.js';

const keep = useCleanup(afterEach);

test('a host without routes sends only when told to, and must say which before it creates a webhook', async () => {
  const database = await keep(createDatabase());
  const receiver = await keep(startReceiver());
  const flags = [
    '--tenant',
    'acme',
    '--subject',
    'notifier',
    '--scopes',
    'webhooks:manage,runs:read,runs:all',
  ];
  const command = runfeed(['keys', 'create', ...flags], database.env);
  expect(await command.exited).toBe(0);
  const keyId = JSON.parse(command.stdout).key_id;
  const principal = { subject: 'notifier', tenant: 'acme', scopes: ['webhooks:manage', 'runs:read'], keyId };

  async function inHost(options, work) {
    const imports = [RunfeedModule.forRoot({ ...database.settings, ...LOOPBACK, ...options })];
    const { app, store } = await startHost({}, moduleOf({ imports }));
    const held = async () => (await app.get(Metrics).webhooksHeld.get()).values[0].value;
    return work({ webhooks: app.get(WebhooksService), store, held }).finally(() => app.close());
  }

  const runId = await inHost({ sendWebhooks: false }, async ({ webhooks, store, held }) => {
    await webhooks.create(principal, { url: receiver.url });
    expect(await held()).toBe(0);
    return (await store.createRun('acme', { agent_name: 'billing' }, WORKER)).run.run_id;
  });
  await inHost({}, async ({ webhooks, held }) => {
    await expect(webhooks.create(principal, { url: receiver.url })).rejects.toThrow('sendWebhooks');
    expect(await held()).toBe(0);
  });
  expect(receiver.connections).toBe(0);
  await inHost({ sendWebhooks: true }, () => receiver.got(1));
  expect(receiver.runIds()).toEqual([runId]);
});
