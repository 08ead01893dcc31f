/** Runfeed over HTTP, with a receiver on loopback in the driver's own process. */
import { once } from 'node:events';
import { createServer, get } from 'node:http';
import { json } from 'node:stream/consumers';
import { createParser } from 'eventsource-parser';
import { PEOPLE } from '../wide/people.js';
import { plainClient } from './plain-client.js';
import { cycleThrough } from './runfeed-cycles.js';
import { bearer, startRunfeed } from './runfeed-server.js';

export async function startWebhooks(databaseUrl) {
  const { servers, issueKey } = await startRunfeed({
    databaseUrl,
    env: { RUNFEED_WEBHOOK_ALLOW: '127.0.0.1/32' },
  });
  const [server] = servers;
  const people = {
    worker: plainClient(server, await issueKey(PEOPLE.worker)),
    owner: plainClient(server, await issueKey(PEOPLE.owner)),
  };
  const headers = bearer(await issueKey({ ...PEOPLE.owner, scopes: ['runs:read', 'webhooks:manage'] }));

  async function call(method, path, body) {
    const options = {
      method,
      headers: { ...headers, 'Content-Type': 'application/json' },
      body: JSON.stringify(body),
    };
    const response = await fetch(server.url + path, options);
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
    return response;
  }

  /** Like `followAll`, it calls `hear(type, runId, sequenceIndex)`, and gives the function that ends it. */
  async function addWebhook(event_types, hear) {
    const receiver = createServer(async (request, response) => {
      const { type, data } = await json(request);
      hear(type, data.run.run_id, data.sequence_index);
      response.writeHead(204).end();
    });
    await once(receiver.listen(0, '127.0.0.1'), 'listening');
    const url = `http://127.0.0.1:${receiver.address().port}/`;
    const { webhook_id } = await (await call('POST', '/webhooks', { url, event_types })).json();
    return async () => {
      await call('DELETE', `/webhooks/${webhook_id}`);
      receiver.close().closeAllConnections();
    };
  }

  async function followAll(hear) {
    const [response] = await once(get(`${server.url}/live`, { headers }), 'response');
    function onEvent({ event, data }) {
      if (event) return;
      const { event_type, run, sequence_index } = JSON.parse(data);
      hear(event_type, run.run_id, sequence_index);
    }
    const parser = createParser({ onEvent });
    response.setEncoding('utf8').on('data', (chunk) => parser.feed(chunk));
    return () => void response.destroy();
  }

  return { servers, worker: people.worker, cycle: () => cycleThrough(people), addWebhook, followAll };
}
