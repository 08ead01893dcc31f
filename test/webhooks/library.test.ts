import {
  ForbiddenError,
  InvalidArgumentError,
  NotFoundError,
  RunfeedModule,
  UNSCOPED,
  WebhooksService,
} from 'runfeed';
import { ROOT } from '../../dist/src/access/principals.js';
import { KeysService } from '../../dist/src/keys/keys.service.js';
import { moduleOf, useHost, WORKER } from '../library/host.js';
import { useCleanup } from '../support/cleanup.js';
import { until } from '../support/until.js';
import { LOOPBACK, MANAGER_SCOPES, startReceiver } from './receiver.js';

const keep = useCleanup(afterEach);

function useLibrary(options) {
  const host = useHost((settings) =>
    moduleOf({ imports: [RunfeedModule.forRoot({ ...settings, routes: true, ...options })] }),
  );
  async function setUp() {
    const request = { subject: 'notifier', scopes: MANAGER_SCOPES, tenant_id: 'acme' };
    const { key_id } = await host.app.get(KeysService).issue(ROOT, request);
    return {
      webhooks: host.app.get(WebhooksService),
      principal: { subject: 'notifier', scopes: MANAGER_SCOPES, tenant: 'acme', keyId: key_id },
      receiver: await keep(startReceiver()),
      start: async (labels) =>
        (await host.store.createRun('acme', { agent_name: 'billing', labels }, WORKER)).run.run_id,
    };
  }
  return setUp;
}

describe("with the application's own rule of access", () => {
  const setUp = useLibrary({
    ...LOOPBACK,
    runAccess: () => ({ allows: (run) => run.labels.team === 'blue' }),
  });

  test('a webhook is sent what that rule lets its key reach', async () => {
    const { webhooks, principal, receiver, start } = await setUp();
    const { webhook_id } = await webhooks.create(principal, { url: receiver.url });
    await start({ team: 'red' });
    const runId = await start({ team: 'blue' });
    await until(async () => (await webhooks.listDeliveries(principal, webhook_id)).items.length > 0);
    expect(receiver.runIds()).toEqual([runId]);
    expect(receiver.requests[0].json.data.console_url).toBeNull();

    await expect(webhooks.delete({ ...principal, tenant: 'globex' }, webhook_id)).rejects.toThrow(
      NotFoundError,
    );
    await expect(webhooks.list({ ...principal, tenant: undefined })).rejects.toThrow(InvalidArgumentError);
    await webhooks.delete(principal, webhook_id);
  });

  test("a principal cannot claim more than its stored key's tenant", async () => {
    const { webhooks, principal, receiver } = await setUp();
    for (const claimed of [{ tenant: 'globex' }, { tenant: UNSCOPED }, { keyId: undefined }])
      await expect(webhooks.create({ ...principal, ...claimed }, { url: receiver.url })).rejects.toThrow(
        ForbiddenError,
      );
  });
});

describe('with no range allowed', () => {
  const setUp = useLibrary({ runAccess: () => ({}) });

  test('a loopback address is refused at once, and a name for it at each connection', async () => {
    const { webhooks, principal, receiver, start } = await setUp();
    await expect(webhooks.create(principal, { url: receiver.url })).rejects.toThrow('RUNFEED_WEBHOOK_ALLOW');
    const { webhook_id } = await webhooks.create(principal, {
      url: receiver.url.replace('127.0.0.1', 'localhost'),
    });
    await start();
    const attempt = await until(async () => (await webhooks.listDeliveries(principal, webhook_id)).items[0]);
    expect(attempt).toMatchObject({
      outcome: 'retrying',
      error: expect.stringContaining('RUNFEED_WEBHOOK_ALLOW'),
    });
    expect(receiver.connections).toBe(0);
  });
});
