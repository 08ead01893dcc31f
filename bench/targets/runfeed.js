import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { freePort } from '../../tools/free-port.js';
import { deltaEvent, newBase } from '../driver/events.js';
import { createDatabase } from './database.js';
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
export async function startRunfeed({ databaseUrl, instances = 1, env: more }) {
  if (!fs.existsSync(MAIN)) throw new Error('Runfeed is not built. Run "npm run build".');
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
    servers.push(await ServerProcess.node(MAIN, { args: ['serve'], env, port: await freePort() }).start());
  }
  const issueKey = async (request) => (await post(servers[0], rootKey, '/keys', request)).key;

  /** A tenant with a worker and a reader. Neither has `runs:all`, so every request is checked for ownership. */
  async function addTenant(tenant) {
    const keyFor = (subject, ...scopes) => issueKey({ tenant_id: tenant, subject, scopes });
    const worker = await keyFor('worker', 'runs:write');
    const reader = await keyFor('reader', 'runs:read');
    const auditor = await keyFor('reader', 'runs:read', 'runs:payloads');
    return async function createRun({ payloads = false } = {}) {
      const { run_id: id } = await post(servers[0], worker, '/runs', {
        agent_name: 'bench',
        owner_id: 'reader',
      });
      return {
        base: newBase(),
        written: 0,
        append: {
          port: servers[0].port,
          path: `/runs/${id}/events`,
          headers: bearer(worker),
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

/** A figure counts only if the feed that gave it refuses strangers and drops unlisted fields. */
async function assertGuarded(server, { append, feed }) {
  const event = deltaEvent('shown');
  event.data.unlisted = 'secret';
  const headers = { ...append.headers, 'Content-Type': 'application/json' };
  await fetch(server.url + append.path, {
    method: 'POST',
    headers,
    body: JSON.stringify({ events: [event] }),
  });
  assert.equal((await fetch(server.url + feed.path)).status, 401);
  let text = '';
  const { body } = await fetch(server.url + feed.path, { ...feed, signal: AbortSignal.timeout(10_000) });
  for await (const piece of body.pipeThrough(new TextDecoderStream())) {
    if (/shown.*\n/.test((text += piece))) break;
  }
  assert.match(text, /shown/);
  assert.doesNotMatch(text, /secret/);
}

export const runfeed = {
  title: 'Runfeed',
  prepare: () => 'as shipped on PostgreSQL, tenant-bound API keys, redaction on, follower caps raised',

  async start({ cluster, instances }) {
    const { servers, addTenant } = await startRunfeed({
      databaseUrl: await createDatabase(cluster),
      instances,
    });
    const createRun = await addTenant('acme');
    await assertGuarded(servers[0], await createRun());
    return { servers, createRun };
  },
};
