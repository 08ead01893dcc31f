import assert from 'node:assert/strict';
import { deltaEvent, newBase } from '../driver/events.js';
import { PEOPLE } from '../wide/people.js';
import { bearer, startRunfeed } from './runfeed-server.js';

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

/** Gives a function that starts a run on one `AgentWorker`, which writes to the first instance. */
async function startWorker({ servers, issueKey }) {
  const { AgentWorker, RunfeedClient } = await import('../../dist/src/client/index.js');
  const client = new RunfeedClient({ url: servers[0].url, token: await issueKey(PEOPLE.worker) });
  const worker = new AgentWorker(client, { agent_name: 'bench', lease_s: 60 });
  const headers = bearer(await issueKey(PEOPLE.owner));
  return async function startStream({ followOn = 0 } = {}) {
    const run = await worker.start({ owner_id: PEOPLE.owner.subject });
    return {
      base: newBase(),
      written: 0,
      feed: { port: servers[followOn].port, path: `/runs/${run.id}/live`, headers },
      send: ({ event_type, data }) => void run.append(event_type, data),
      flush: () => run.flush(),
      finish: () => run.finish(),
    };
  };
}

export const runfeed = {
  title: 'Runfeed',
  prepare: () => 'as shipped on PostgreSQL, tenant-bound API keys, redaction on, follower caps raised',

  async start({ newDatabase, instances, door, queue, webhooks }) {
    const databaseUrl = await newDatabase();
    if (queue) return (await import('./runfeed-queue.js')).startQueue(databaseUrl, queue);
    if (webhooks) return (await import('./runfeed-webhooks.js')).startWebhooks(databaseUrl);
    if (door) return (await import('./runfeed-cycles.js')).CYCLES[door](databaseUrl);
    const site = await startRunfeed({ databaseUrl, instances });
    const createRun = await site.addTenant('globex');
    await assertGuarded(site.servers[0], await createRun());
    return { servers: site.servers, databaseUrl, createRun, startStream: await startWorker(site) };
  },
};
