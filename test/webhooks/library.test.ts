import { ForbiddenError, InvalidArgumentError, NotFoundError, UNSCOPED } from 'runfeed';
import { until } from '../support/until.js';
import { useLibrary } from './library.js';
import { LOOPBACK } from './receiver.js';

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
