import { randomUUID } from 'node:crypto';
import { Agent, request } from 'node:http';
import { bearer } from './runfeed-server.js';

/** The client's methods on `node:http`, which costs the shared cores a fraction of what `fetch` does. */
export function plainClient({ port }, key) {
  const agent = new Agent({ keepAlive: true });
  const authorization = bearer(key);
  const send = (method, path, headers, body) =>
    new Promise((resolve, reject) => {
      const options = {
        host: '127.0.0.1',
        port,
        path,
        method,
        headers: { ...authorization, ...headers },
        agent,
      };
      const read = (response) => {
        let text = '';
        response.setEncoding('utf8').on('data', (chunk) => (text += chunk));
        response.on('error', reject).on('end', () => {
          if (response.statusCode >= 300) reject(new Error(`${method} ${path}: ${text}`));
          else resolve(text ? JSON.parse(text) : null);
        });
      };
      request(options, read).on('error', reject).end(JSON.stringify(body));
    });
  function post(path, body, { idempotencyKey = randomUUID(), claimId } = {}) {
    const headers = { 'Content-Type': 'application/json', 'Idempotency-Key': idempotencyKey };
    if (claimId) headers['Runfeed-Claim'] = claimId;
    return send('POST', path, headers, body);
  }
  const onRun = (route) => (runId, body, options) => post(`/runs/${runId}/${route}`, body, options);
  return {
    createRun: (body) => post('/runs', body),
    claimNext: (body) => post('/claims', body),
    waitForResult: (runId) => send('GET', `/runs/${runId}/result?wait_s=25`),
    pause: onRun('pauses'),
    decide: onRun('approval'),
    claim: onRun('claim'),
    finish: onRun('finish'),
    close: () => agent.destroy(),
  };
}
