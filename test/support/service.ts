import { ServiceSettings } from '../../src/config/settings.js';
import { Database } from '../../src/database/database.js';
import { checked } from '../../src/validation/check.js';
import { createLogger } from '../../src/service/logger.js';
import { startService } from '../../src/service/service.js';
import { Api, ROOT_KEY } from './api.js';
import { createDatabase } from './database.js';

/** The service in this process, through the production bootstrap. Without `database` it makes one, and drops it at `stop`. */
export async function serve(settings = {}, { database, beforeListen } = {}) {
  const used = database ?? (await createDatabase());
  const logs = [];
  const all = checked(ServiceSettings, { port: 0, rootKey: ROOT_KEY, ...used.settings, ...settings });
  const { app, url, stop } = await startService(
    all,
    createLogger(all.logLevel, { write: (line) => logs.push(line) }),
    beforeListen,
  );
  return {
    app,
    url,
    logs,
    database: used,
    root: new Api(url, ROOT_KEY),
    sql: (text, values) => app.get(Database).dataSource.query(text, values),
    async stop() {
      await stop();
      if (!database) await used.drop();
    },
  };
}

/** One service for a whole file or block. The returned object is filled in before the first test. */
export function useService(settings, options) {
  const service = {};
  beforeAll(async () => void Object.assign(service, await serve(settings, options)));
  afterAll(() => service.stop?.());
  return service;
}
