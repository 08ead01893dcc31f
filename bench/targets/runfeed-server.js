import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { freePort } from '../../tools/free-port.js';
import { newBase } from '../driver/events.js';
import { scratchDirectory, ServerProcess } from './server-process.js';

const MAIN = fileURLToPath(new URL('../../dist/src/main.js', import.meta.url));
const MAX_FOLLOWERS = 20_000;

export const bearer = (key) => ({ Authorization: `Bearer ${key}` });

/** Posts JSON for set-up, and fails on any refusal. */
async function post(server, key, path, body) {
  const headers = { ...bearer(key), 'Content-Type': 'application/json' };
  const response = await fetch(server.url + path, { method: 'POST', headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`POST ${path}: ${await response.text()}`);
  return response.json();
}

/** The built server as shipped, with its follower caps raised. Without `databaseUrl` it is embedded. */
export async function startRunfeed({ databaseUrl, instances = 1, env: more, main = MAIN }) {
  if (!fs.existsSync(main)) throw new Error('Runfeed is not built. Run "npm run build".');
  const rootKey = randomBytes(24).toString('hex');
  const env = {
    ...(databaseUrl ? { DATABASE_URL: databaseUrl } : { RUNFEED_DATA_DIR: scratchDirectory() }),
    RUNFEED_ROOT_KEY: rootKey,
    RUNFEED_MAX_FOLLOWERS: MAX_FOLLOWERS,
    RUNFEED_MAX_FOLLOWERS_PER_TENANT: MAX_FOLLOWERS,
    ...more,
  };
  const servers = [];
  while (servers.length < instances) {
    servers.push(await ServerProcess.node(main, { args: ['serve'], env, port: await freePort() }).start());
  }
  const issueKey = async (request) => (await post(servers[0], rootKey, '/keys', request)).key;

  /** A tenant with a worker and a reader. Neither has `runs:all`, so every request is checked for ownership. */
  async function addTenant(tenant) {
    const keyFor = (subject, ...scopes) => issueKey({ tenant_id: tenant, subject, scopes });
    const worker = await keyFor('worker', 'runs:write');
    const reader = await keyFor('reader', 'runs:read');
    const auditor = await keyFor('reader', 'runs:read', 'runs:payloads');
    return async function createRun({ payloads = false } = {}) {
      const { run_id: id, claim_id } = await post(servers[0], worker, '/runs', {
        agent_name: 'bench',
        owner_id: 'reader',
      });
      return {
        base: newBase(),
        written: 0,
        append: {
          port: servers[0].port,
          path: `/runs/${id}/events`,
          headers: { ...bearer(worker), 'Runfeed-Claim': claim_id },
          envelope: ['{"events":[', ']}'],
        },
        feed: {
          port: servers.at(-1).port,
          path: `/runs/${id}/live${payloads ? '?include_payloads=true' : ''}`,
          headers: bearer(payloads ? auditor : reader),
        },
      };
    };
  }
  return { servers, issueKey, addTenant };
}
