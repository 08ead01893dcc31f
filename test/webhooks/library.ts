import { RunfeedModule, WebhooksService } from 'runfeed';
import { moduleOf, useHost, WORKER } from '../library/host.js';
import { Api, ROOT_KEY } from '../support/api.js';
import { useCleanup } from '../support/cleanup.js';
import { MANAGER_SCOPES, startReceiver } from './receiver.js';

/** An application with the built-in routes. The function that it returns gives a test a stored key and a receiver. */
export function useLibrary(options) {
  const keep = useCleanup(afterEach);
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
