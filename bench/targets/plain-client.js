import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { bearer } from './runfeed-server.js';

/** The client's methods on `node:http`, which costs the shared cores a fraction of what `fetch` does. */
export function plainClient({ port }, key) {
  const agent = new Agent({ keepAlive: true });
  async function send(method, path, headers, body) {
    const sent = request({
      host: '127.0.0.1',
      port,
      path,
      method,
      headers: { ...bearer(key), ...headers },
      agent,
    });
    const [response] = await once(sent.end(JSON.stringify(body)), 'response');
    if (response.statusCode === 204) return (response.resume(), null);
    const answer = await json(response);
    if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${answer.detail}`);
    return answer;
  }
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
