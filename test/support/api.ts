import { openFeed } from './feed.js';

export const ROOT_KEY = 'root-key-for-tests-0123456789abcdef';
export const USER_SCOPES = ['runs:read', 'runs:write', 'runs:respond', 'runs:approve'];

export const delta = (text) => ({ event_type: 'message.delta', data: { message_id: 'm1', text } });
export const approval = (more = {}) => ({
  kind: 'approval',
  tool_calls: [{ id: 'c1', name: 'refund', params: { amount: 40 } }],
  ...more,
});

/** Plain HTTP calls with one credential. A body that is a string or bytes is sent as it is. */
export class Api {
  constructor(url, key) {
    this.url = url;
    this.key = key;
    this.authorization = key ? { authorization: `Bearer ${key}` } : {};
  }

  async send(method, path, body, headers) {
    const response = await fetch(this.url + path, {
      method,
      headers: {
        ...this.authorization,
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...headers,
      },
      body: typeof body === 'string' || ArrayBuffer.isView(body) ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = text !== '' && response.headers.get('content-type')?.includes('json');
    return {
      status: response.status,
      headers: response.headers,
      text,
      body: isJson ? JSON.parse(text) : undefined,
    };
  }

  get = (path, headers) => this.send('GET', path, undefined, headers);
  post = (path, body, headers) => this.send('POST', path, body, headers);
  put = (path, body) => this.send('PUT', path, body);
  delete = (path) => this.send('DELETE', path);
  feed = (path, headers) => openFeed(this.url + path, { ...this.authorization, ...headers });

  /** The same credential on another instance. */
  on = (service) => Object.assign(new Api(service.url, this.key), { keyId: this.keyId });

  /** The body of a call that must succeed. */
  async ok(method, path, body, headers) {
    const response = await this.send(method, path, body, headers);
    if (response.status >= 300)
      throw new Error(`${method} ${path} answered ${response.status}: ${response.text}`);
    return response.body;
  }

  /** Issues a key, by default for an ordinary user of the tenant acme, and returns an Api that uses it. */
  async issue(request = {}) {
    const tenant = request.all_tenants ? {} : { tenant_id: 'acme' };
    const { key, key_id } = await this.ok('POST', '/keys', {
      subject: 'owner',
      scopes: USER_SCOPES,
      ...tenant,
      ...request,
    });
    return Object.assign(new Api(this.url, key), { keyId: key_id });
  }

  startRun = async (request) =>
    (await this.ok('POST', '/runs', { agent_name: 'billing', ...request })).run_id;
  append = (runId, ...events) => this.ok('POST', `/runs/${runId}/events`, { events });
  pause = async (runId, request = approval()) =>
    (await this.ok('POST', `/runs/${runId}/pauses`, request)).pause_id;
  approve = (runId, pauseId) =>
    this.ok('POST', `/runs/${runId}/approval`, { expected_pause_id: pauseId, approved: true });
  claim = (runId, request = {}) => this.ok('POST', `/runs/${runId}/claim`, request);
  finish = (runId, request) => this.ok('POST', `/runs/${runId}/finish`, { status: 'success', ...request });

  /** The whole log. `query` starts with `&`. */
  async history(runId, query = '') {
    const events = [];
    for (let after = ''; ; after = `&after_sequence_index=${events.at(-1).sequence_index}`) {
      const { items } = await this.ok('GET', `/runs/${runId}/events?limit=1000${after}${query}`);
      if (items.length === 0) return events;
      events.push(...items);
    }
  }

  /** A run's live feed, closed once it has every event so far. `query` starts with `&`. */
  async replay(runId, query = '') {
    const { last_sequence_index } = await this.ok('GET', `/runs/${runId}`);
    const feed = await this.feed(`/runs/${runId}/live?max_duration_s=60${query}`);
    await feed.received(last_sequence_index + 1).finally(feed.close);
    return feed;
  }

  /** One sample's value from /metrics, such as `runfeed_followers`. Needs an all-tenant key. */
  async metric(name) {
    const line = (await this.get('/metrics')).text.split('\n').find((each) => each.startsWith(`${name} `));
    return Number(line?.slice(name.length) ?? 0);
  }
}

/** A response as `409 pause_mismatch`, or just `200`. */
export const outcome = ({ status, body }) => (body?.code ? `${status} ${body.code}` : `${status}`);
