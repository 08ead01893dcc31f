import { RunfeedModule } from 'runfeed';
import { Database } from '../../dist/src/database/database.js';
import { moduleOf, useHost, WORKER } from './host.js';

/** An application without HTTP, and short forms of the calls that set up its runs. */
export function useBareHost(options = {}) {
  const host = useHost((settings) =>
    moduleOf({ imports: [RunfeedModule.forRoot({ ...settings, ...options })] }),
  );
  return {
    host,
    start: async (scope = 'acme', request = {}) =>
      (await host.store.createRun(scope, { agent_name: 'billing', ...request }, WORKER)).run.run_id,
    append: (id, ...events) => host.store.append('acme', id, { events }, WORKER),
    finish: (id) => host.store.finish('acme', id, { status: 'success' }, WORKER),
    stored: async (id) => (await host.store.getEvents('acme', id, { limit: 1000 })).items,
    dataSource: () => host.app.get(Database).dataSource,
  };
}
