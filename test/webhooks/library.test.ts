import { setTimeout as sleep } from 'node:timers/promises';
import {
  ForbiddenError,
  InvalidArgumentError,
  NotFoundError,
  RunfeedModule,
  UNSCOPED,
  WebhooksService,
} from 'runfeed';
import { moduleOf, useHost, WORKER } from '../library/host.js';
import { Api, ROOT_KEY } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { range, until } from '../support/until.js';
import { LOOPBACK, MANAGER_SCOPES, startReceiver } from './receiver.js';

const keep = useCleanup(afterEach);

function useLibrary(options) {
  const host = useHost(
    (settings) =>
      moduleOf({
        imports: [RunfeedModule.forRoot({ ...settings, routes: true, rootKey: ROOT_KEY, ...options })],
      }),
    () => undefined,
  );
  async function setUp() {
    const request = { subject: 'notifier', scopes: MANAGER_SCOPES, tenant_id: 'acme' };
    const { key_id } = await new Api(host.url, ROOT_KEY).ok('POST', '/keys', request);
    return {
      host,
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
  let allows;
  beforeEach(() => void (allows = (run) => run.labels.team === 'blue'));
  const setUp = useLibrary({ ...LOOPBACK, runAccess: () => ({ allows }) });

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

  test.each([
    ['throws', () => JSON.parse('private')],
    ['never settles', () => new Promise(() => undefined)],
  ])('a run for which the rule %s costs only its own event a failed attempt', async (_, fail) => {
    const { host, webhooks, principal, receiver, start } = await setUp();
    const { webhook_id } = await webhooks.create(principal, { url: receiver.url });
    await keep({ stop: () => webhooks.delete(principal, webhook_id) });
    allows = (run) => run.labels.team === 'blue' || fail();
    const broken = await start({ team: 'broken' });
    const runId = await start({ team: 'blue' });
    const attempt = await until(async () =>
      (await webhooks.listDeliveries(principal, webhook_id)).items.find(({ run_id }) => run_id === broken),
    );
    expect(attempt).toMatchObject({
      outcome: 'retrying',
      status_code: null,
      error: expect.stringContaining('runAccess'),
    });
    await receiver.got(1);
    expect(receiver.runIds()).toEqual([runId]);
    expect(host.errors).toContainEqual(expect.stringContaining(webhook_id));
    expect(JSON.stringify([attempt, host.errors])).not.toContain('private');

    allows = () => true;
    await until(() => receiver.runIds().includes(broken));
  });

  test('a slow rule is not left to judge a whole batch before the first of it is sent', async () => {
    const { webhooks, principal, receiver, start } = await setUp();
    const { webhook_id } = await webhooks.create(principal, { url: receiver.url });
    await keep({ stop: () => webhooks.delete(principal, webhook_id) });
    const judged = [];
    const judgedSince = [];
    allows = ({ run_id }) => (judged.push(run_id), sleep(100, true));
    receiver.answer = (response, { json }) => {
      judgedSince.push(judged.length - 1 - judged.lastIndexOf(json.data.run.run_id));
      response.end();
    };
    await Promise.all(range(16).map(() => start({})));
    await receiver.got(16);
    // A count, since a busy machine stretches any time.
    expect(Math.max(...judgedSince)).toBeLessThan(8);
  });

  test('a rule that takes longer than a judgement holds still lets each event go', async () => {
    const { webhooks, principal, receiver, start } = await setUp();
    const { webhook_id } = await webhooks.create(principal, { url: receiver.url });
    await keep({ stop: () => webhooks.delete(principal, webhook_id) });
    allows = () => sleep(550, true);
    await start({});
    await receiver.got(1);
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
