import { type ClientOptions, type PauseRequest, RunfeedClient, SCOPES } from '../../src/client/index.js';
import { ROOT_KEY } from '../support/api.js';
import { createDatabase } from '../support/database.js';
import { spawnService } from '../support/process.js';
import { type Fault, startProxy } from './faulty-proxy.js';

export const refund: PauseRequest = {
  kind: 'approval',
  tool_calls: [{ id: 'call-1', name: 'refund', params: { amount: 40 } }],
};

export const problem = (status: number, code: string, headers = {}): Fault => ({
  status,
  headers: { 'content-type': 'application/problem+json', ...headers },
  body: JSON.stringify({ status, code, detail: 'From the proxy.' }),
});

export async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

/** One service for a file or block, and a new proxy for each test. `client()` goes through the proxy; `direct` does not. */
export function useProxiedServer() {
  let database, service;
  const world = {
    url: '',
    key: '',
    direct: undefined as RunfeedClient,
    proxy: undefined as Awaited<ReturnType<typeof startProxy>>,
    client: (options: Partial<ClientOptions> = {}) =>
      new RunfeedClient({
        url: world.proxy.url,
        token: world.key,
        backoff: { minMs: 1, maxMs: 20 },
        ...options,
      }),
    async restart(signal: NodeJS.Signals) {
      await service.stop(signal);
      service = await spawnService(database, { PORT: service.port });
    },
  };

  beforeAll(async () => {
    database = await createDatabase();
    service = await spawnService(database);
    world.url = service.url;
    const root = new RunfeedClient({ url: world.url, token: ROOT_KEY });
    world.key = (
      await root.createKey({ subject: 'support-lead', tenant_id: 'acme', scopes: [...SCOPES] })
    ).key;
    world.direct = new RunfeedClient({ url: world.url, token: world.key });
  });
  beforeEach(async () => void (world.proxy = await startProxy(world.url)));
  afterEach(() => world.proxy.close());
  afterAll(async () => {
    await service?.stop();
    await database?.drop();
  });
  return world;
}
