/** The routes over plain `node:http`, under the client's method names, with no retries or idempotency keys. */
import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { stringify } from 'node:querystring';
import { text } from 'node:stream/consumers';
import { createParser } from 'eventsource-parser';
import { bearer } from '../targets/runfeed-server.js';

// Idle sockets are dropped here before the server drops them, so that no request races its close.
const agent = new Agent({ keepAlive: true, timeout: 2000 });

export function httpDoor(url, token) {
  async function send(method, path, { body, headers }) {
    const json = body && { 'Content-Type': 'application/json' };
    const sent = request(url + path, { method, agent, headers: { ...bearer(token), ...json, ...headers } });
    const [response] = await once(sent.end(body && JSON.stringify(body)), 'response');
    if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${await text(response)}`);
    return response;
  }

  async function* frames(path, headers) {
    const parsed = [];
    const parser = createParser({ onEvent: (frame) => parsed.push(frame) });
    for await (const piece of (await send('GET', path, { headers })).setEncoding('utf8')) {
      parser.feed(piece);
      yield* parsed.splice(0);
    }
  }

  const call = async (...args) => JSON.parse((await text(await send(...args))) || 'null');
  const get = (path, query) => call('GET', query ? `${path}?${stringify(query)}` : path, {});
  const post = (path, body, { idempotencyKey } = {}) =>
    call('POST', path, { body, headers: idempotencyKey && { 'Idempotency-Key': idempotencyKey } });
  const write = (route) => (runId, body, options) => post(`/runs/${runId}/${route}`, body, options);

  return {
    createRun: (body) => post('/runs', body),
    append: write('events'),
    pause: write('pauses'),
    decide: write('approval'),
    claim: write('claim'),
    claimNext: (body) => post('/claims', body),
    finish: write('finish'),
    deleteRun: (runId) => call('DELETE', `/runs/${runId}`, {}),
    getRun: (runId) => get(`/runs/${runId}`),
    getPending: (runId) => get(`/runs/${runId}/pending`),
    getEvents: (runId, query) => get(`/runs/${runId}/events`, query),
    listRuns: (query) => get('/runs', query),
    getStats: (query) => get('/stats', query),
    listPending: (query) => get('/pending', query),
    async *follow(runId, query) {
      for await (const { event, data } of frames(`/runs/${runId}/live?${stringify(query)}`)) {
        if (!event) yield JSON.parse(data);
      }
    },
    async *followAll({ cursor } = {}) {
      for await (const { event, id, data } of frames('/live', cursor && { 'Last-Event-ID': cursor })) {
        yield { type: event ?? 'activity', cursor: id, ...(!event && JSON.parse(data)) };
      }
    },
  };
}
