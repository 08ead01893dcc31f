import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { until } from '../support/until.js';

export const LOOPBACK = { webhookAllow: ['127.0.0.1/32'] };
export const MANAGER_SCOPES = ['webhooks:manage', 'runs:read'];
export const SECRET_PATH = '/services/hidden-path';

export const answering = (status, headers?) => (response) => response.writeHead(status, headers).end();

/** A listener on loopback. `answer` can be replaced at any time. With `tls`, a key and a certificate, it speaks HTTPS. */
export async function startReceiver(answer = answering(204), tls?) {
  const server = tls ? createSecureServer(tls) : createServer();
  server.on('request', async (request, response) => {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const got = { path: request.url, headers: request.headers, body, json: JSON.parse(body), at: Date.now() };
    receiver.requests.push(got);
    receiver.answer(response, got);
  });
  server.on('connection', () => receiver.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`;
  const receiver = {
    answer,
    origin,
    url: origin + SECRET_PATH,
    requests: [],
    connections: 0,
    /** All of its requests, once there are this many. */
    got: (count) => until(() => receiver.requests.length >= count && receiver.requests),
    runIds: () => receiver.requests.map(({ json }) => json.data.run.run_id),
    async stop() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
  return receiver;
}

let tenants = 0;

/** A tenant of its own, with a worker and a key that makes webhooks. By default that key reaches the worker's runs. */
export async function newTenant(service, manager = {}) {
  const tenant_id = `tenant-${++tenants}`;
  const issue = (request) => service.root.issue({ tenant_id, ...request });
  return {
    tenant_id,
    issue,
    worker: await issue(),
    manager: await issue({ scopes: MANAGER_SCOPES, ...manager }),
  };
}

export async function createWebhook(manager, { url }, request = {}) {
  const created = await manager.ok('POST', '/webhooks', { url, ...request });
  const path = `/webhooks/${created.webhook_id}`;
  const deliveries = async () => (await manager.ok('GET', `${path}/deliveries?limit=1000`)).items;
  return {
    ...created,
    path,
    deliveries,
    /** Its attempts, newest first, once there are this many. */
    logged: (count) => until(() => deliveries().then((items) => items.length >= count && items)),
    stop: () => manager.delete(path),
  };
}
