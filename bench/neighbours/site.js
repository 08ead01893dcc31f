/** A server and a database of their own for each measurement, so that none inherits another's damage. */
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { now } from '../driver/measure.js';
import { createDatabase, sql } from '../targets/database.js';
import { startRunfeed } from '../targets/runfeed-server.js';
import { httpDoor } from '../wide/http-door.js';
import { PEOPLE } from '../wide/people.js';

const HEAP_MB = 512;
/** Tells the harness's connections from the server's. */
export const HARNESS = 'bench';

const WHO = {
  ...PEOPLE,
  keeper: { ...PEOPLE.administrator, scopes: ['runs:read', 'runs:all', 'keys:issue'] },
  responder: { ...PEOPLE.owner, scopes: ['runs:read', 'runs:respond'] },
  neighbour: { ...PEOPLE.worker, tenant_id: 'neighbour' },
};

/** A connection whose `query` gives the rows. */
export async function connect(url) {
  const client = new pg.Client({ connectionString: url, application_name: HARNESS });
  client.on('error', () => undefined);
  await client.connect();
  return { query: async (text, values) => (await client.query(text, values)).rows, end: () => client.end() };
}

/** Asks until the answer is true or `untilMs` has come, and gives the last answer. */
export async function poll(isDone, untilMs, everyMs = 100) {
  while (!(await isDone())) {
    if (now() > untilMs) return false;
    await sleep(everyMs);
  }
  return true;
}

/**
 * Runs `job(site)`. `site.door` has each person's API, and `site.query` reaches the database directly.
 * `route(databaseUrl, defer)` gives the URL that the server uses instead, and passes its clean-up to `defer`.
 */
export async function withSite(cluster, { main, route }, job) {
  const cleanUps = [];
  const defer = (cleanUp) => cleanUps.unshift(cleanUp);
  try {
    const databaseUrl = await createDatabase(cluster);
    defer(() => sql(cluster.url, `DROP DATABASE ${new URL(databaseUrl).pathname.slice(1)} WITH (FORCE)`));
    const { query, end } = await connect(databaseUrl);
    defer(end);
    const { servers, issueKey, addTenant } = await startRunfeed({
      main,
      databaseUrl: route ? await route(databaseUrl, defer) : databaseUrl,
      env: { NODE_OPTIONS: `--max-old-space-size=${HEAP_MB}` },
    });
    const [server] = servers;
    defer(() => server.stop());
    const [keys, door] = [{}, {}];
    for (const [role, who] of Object.entries(WHO)) {
      keys[role] = await issueKey(who);
      door[role] = httpDoor(server.url, keys[role]);
    }
    return await job({ server, databaseUrl, query, keys, door, issueKey, addTenant });
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}
