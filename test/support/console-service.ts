import { Api, ROOT_KEY } from './api.js';
import { createDatabase } from './database.js';
import { spawnService } from './process.js';
import { startBalancer } from './proxies.js';

/** With TEST_BEHIND_PROXY=1 the service is two instances, which nginx takes in turn under a path prefix. */
const isBehindProxy = Boolean(process.env.TEST_BEHIND_PROXY);

/**
 * The built service for a whole file. Its `url` may have a path, and `root.metric` sums over its `instances`.
 * `restart` kills them all, waits for `meanwhile`, and starts them on the same ports.
 */
export function useSpawnedService(env = () => ({})) {
  let balancer;
  const service = {
    instances: [],
    stop: (signal) => Promise.all(service.instances.map((instance) => instance.stop(signal))),
    async restart(meanwhile) {
      await service.stop('SIGKILL');
      await meanwhile().finally(() => start(service.instances.map(({ port }) => port)));
    },
  };

  async function start(ports) {
    const starts = ports.map(async (PORT, at) => {
      service.instances[at] = await spawnService(service.database, { ...env(), PORT });
    });
    // One that fails must not leave the other to start after the clean-up.
    await Promise.allSettled(starts);
    await Promise.all(starts);
  }

  async function metric(name) {
    const values = await Promise.all(service.instances.map(({ root }) => root.metric(name)));
    return values.reduce((sum, value) => sum + value);
  }

  beforeAll(async () => {
    service.database = await createDatabase();
    await start(isBehindProxy ? ['0', '0'] : ['0']);
    if (isBehindProxy) balancer = await startBalancer(service.instances);
    const { url, port } = balancer ?? service.instances[0];
    Object.assign(service, { url, port, root: Object.assign(new Api(url, ROOT_KEY), { metric }) });
  });
  afterAll(async () => {
    await balancer?.stop();
    await service.stop('SIGKILL');
    await service.database.drop();
  });
  return service;
}
