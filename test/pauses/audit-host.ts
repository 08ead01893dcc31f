import { defaultReach, RunfeedModule } from 'runfeed';
import { Api } from '../support/api.js';
import { installGlobals, moduleOf, useHost } from '../library/host.js';

/**
 * An application whose directory can change: `signIn` adds a principal to it, and gives an `Api` with that `principal`.
 * One that has a `region` reaches the runs with that label, by the application's own policy.
 */
export function useAuditHost() {
  const directory = new Map();
  const hooks = {
    authenticator: (request) => directory.get(request.get('Authorization')?.slice('Bearer '.length)),
    runAccess: ({ region, ...principal }) =>
      region ? { allows: async (run) => run.labels.region === region } : defaultReach(principal),
  };
  const host = useHost(
    (settings) => moduleOf({ imports: [RunfeedModule.forRoot({ ...settings, ...hooks, routes: true })] }),
    installGlobals,
  );
  return Object.assign(host, {
    signIn(given) {
      const [key, principal] = [`key-${Math.random()}`, { tenant: 'acme', scopes: ['runs:read'], ...given }];
      directory.set(key, principal);
      return Object.assign(new Api(`${host.url}/api`, key), {
        principal,
        change: (change) => directory.set(key, change && { ...principal, ...change }),
      });
    },
    async sql(text, values) {
      const { Database } = await import('../../dist/src/database/database.js');
      return host.app.get(Database).dataSource.query(text, values);
    },
  });
}
