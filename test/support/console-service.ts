import { createDatabase } from './database.js';
import { spawnService } from './process.js';

/** The built service for a whole file. `restart` kills it, waits for `meanwhile`, and starts it on the same port. */
export function useSpawnedService(env = () => ({})) {
  const service = {
    async restart(meanwhile) {
      await service.stop('SIGKILL');
      await meanwhile().finally(() => start({ PORT: service.port }));
    },
  };
  async function start(more) {
    Object.assign(service, await spawnService(service.database, { ...env(), ...more }));
  }
  beforeAll(async () => {
    service.database = await createDatabase();
    await start();
  });
  afterAll(async () => {
    await service.stop?.('SIGKILL');
    await service.database.drop();
  });
  return service;
}
