import { setTimeout as sleep } from 'node:timers/promises';
import { type ConnectionState, ExactNumber, stringifyJson } from '../../src/client/index.js';
import { delta } from '../support/api.js';
import { range } from '../support/until.js';
import type { Fault } from './faulty-proxy.js';
import { collect, problem, useProxiedServer } from './setup.js';

const world = useProxiedServer();
const cursorsSent = () => world.proxy.seen.map(({ headers }) => headers['last-event-id']);

async function runWith(texts: string[], { finish = true } = {}) {
  const { run_id } = await world.direct.createRun({ agent_name: 'writer' });
  if (texts.length > 0) await world.direct.append(run_id, { events: texts.map(delta) });
  if (finish) await world.direct.finish(run_id, { status: 'success' });
  return { id: run_id, log: (await world.direct.getEvents(run_id)).items };
}

async function wireBytes(runId: string) {
  const headers = { authorization: `Bearer ${world.key}` };
  return Buffer.from(await (await fetch(`${world.url}/runs/${runId}/live`, { headers })).arrayBuffer());
}

describe('following a run', () => {
  test('gives history, then live events, and stops at the end without reconnecting', async () => {
    const { id } = await runWith(['past'], { finish: false });
    const states: string[] = [];
    const types = [];
    for await (const event of world.client().follow(id, { onState: ({ status }) => states.push(status) })) {
      types.push(event.event_type);
      if (event.sequence_index === 1) await world.direct.finish(id, { status: 'success' });
    }
    expect(types).toEqual(['run.started', 'message.delta', 'run.completed']);
    expect(states).toEqual(['connecting', 'live', 'closed']);
  });

  test('starts after the cursor, 0 included, and stops on 204', async () => {
    const { id, log } = await runWith(['a']);
    expect(await collect(world.client().follow(id, { after_sequence_index: 0 }))).toEqual(log.slice(1));
    expect(await collect(world.client().follow(id, { after_sequence_index: 2 }))).toEqual([]);
    expect(cursorsSent()).toEqual(['0', '2']);
  });

  test('keeps long integers exact', async () => {
    const { id } = await runWith([], { finish: false });
    const data = { big: 9223372036854775807n, exact: new ExactNumber('1e400') };
    await world.direct.append(id, { events: [{ event_type: 'order', data }] });
    await world.direct.finish(id, { status: 'success' });
    const [, order] = await collect(world.client().follow(id, { include_payloads: true }));
    expect(stringifyJson(order!.data)).toBe('{"big":9223372036854775807,"exact":1e400}');
  });

  test('gives the log once when the stream is cut at any byte, inside multibyte text too', async () => {
    const text = 'é€😀日本';
    const { id, log } = await runWith([text]);
    const bytes = await wireBytes(id);
    const cuts: Fault[] = [
      ...range(bytes.length).map((afterBytes) => ({ afterBytes, then: 'end' })),
      ...range(Buffer.byteLength(text), bytes.indexOf(text)).map((afterBytes) => ({
        afterBytes,
        then: 'break',
      })),
    ];
    const client = world.client();
    for (const cut of cuts) {
      world.proxy.inject(cut);
      expect(await collect(client.follow(id))).toEqual(log);
    }
    expect(new Set(cursorsSent())).toEqual(new Set([undefined, '0', '1', '2']));
  });

  test('joins characters that arrive a byte at a time', async () => {
    const { id, log } = await runWith(['é€😀', '\ufeff日本']);
    world.proxy.inject('byte_by_byte');
    expect(await collect(world.client().follow(id))).toEqual(log);
    expect(world.proxy.seen).toHaveLength(1);
  });

  test('keeps its place through a 401, a 503, a gateway error and resets', async () => {
    const { id, log } = await runWith(['a', 'b']);
    const afterBytes = (await wireBytes(id)).indexOf('id: 2');
    world.proxy.inject(
      { afterBytes, then: 'end' },
      problem(401, 'unauthenticated'),
      'reset',
      problem(503, 'feed_full'),
      { status: 502, body: '<h1>Bad Gateway</h1>' },
      'lose_response',
    );
    expect(await collect(world.client({ token: async () => world.key }).follow(id))).toEqual(log);
    expect(cursorsSent()).toEqual([undefined, '1', '1', '1', '1', '1', '1']);
  });

  test('carries on with a fresh token when its key is revoked', async () => {
    const { id } = await runWith([], { finish: false });
    const issue = () => world.direct.createKey({ subject: 'support-lead', scopes: ['runs:read'] });
    const keys = [await issue(), await issue()];
    const tokens = keys.map(({ key }) => key);
    const token = async () => {
      if (tokens.length === 1) await world.direct.finish(id, { status: 'success' });
      return tokens.shift()!;
    };
    const indexes = [];
    for await (const { sequence_index } of world.client({ token }).follow(id)) {
      indexes.push(sequence_index);
      if (sequence_index === 0) await world.direct.revokeKey(keys[0]!.key_id);
    }
    expect(indexes).toEqual([0, 1]);
  });

  test('waits as long as Retry-After says', async () => {
    const { id } = await runWith([]);
    world.proxy.inject(problem(503, 'feed_full', { 'retry-after': '1' }));
    await collect(world.client().follow(id));
    const [refused, admitted] = world.proxy.seen;
    expect(admitted!.at - refused!.at).toBeGreaterThanOrEqual(990);
  });

  test('backs off with jitter up to a bound, also from a server that accepts and then fails', async () => {
    const { id } = await runWith([]);
    world.proxy.inject(...Array<Fault>(12).fill({ afterBytes: 0, then: 'end' }));
    const delays: number[] = [];
    const onState = (state: ConnectionState) => 'retryInMs' in state && delays.push(state.retryInMs);
    await collect(world.client({ backoff: { minMs: 4, maxMs: 64 } }).follow(id, { onState }));
    expect(delays[0]).toBeLessThanOrEqual(4);
    expect(Math.min(...delays.slice(4))).toBeGreaterThanOrEqual(32);
    expect(Math.max(...delays)).toBeLessThanOrEqual(64);
    expect(new Set(delays.slice(4)).size).toBeGreaterThan(1);
  });

  test('reconnects when the headers or the heartbeats do not come', async () => {
    const { id, log } = await runWith(['a']);
    world.proxy.inject('swallow_response', { afterBytes: 200, then: 'stall' });
    expect(await collect(world.client().follow(id, { heartbeatMs: 100 }))).toEqual(log);
    expect(world.proxy.seen.length).toBeGreaterThanOrEqual(3);
  });

  test('does not take a slow consumer for a silent server', async () => {
    const { id } = await runWith([], { finish: false });
    for await (const { sequence_index } of world.client().follow(id, { heartbeatMs: 200 })) {
      if (sequence_index === 0) await sleep(700).then(() => world.direct.finish(id, { status: 'success' }));
    }
    expect(world.proxy.seen).toHaveLength(1);
  });

  test("reconnects after the server's deadline", async () => {
    const { id } = await runWith([], { finish: false });
    const causes: unknown[] = [];
    const onState = (state: ConnectionState) => {
      if (!('cause' in state)) return;
      if (causes.push(state.cause) === 1) void world.direct.finish(id, { status: 'success' });
    };
    const events = await collect(world.client().follow(id, { max_duration_s: 1, onState }));
    expect(events.map((event) => event.sequence_index)).toEqual([0, 1]);
    expect(causes[0]).toBe('max_duration');
  });

  test('throws what another attempt cannot mend', async () => {
    const { id } = await runWith([], { finish: false });
    const writer = await world.direct.createKey({ subject: 'worker', scopes: ['runs:write'] });
    const codeOf = (events: AsyncIterable<unknown>) => collect(events).catch((error) => error.code);
    expect(await codeOf(world.client().follow(id, { max_duration_s: -1 }))).toBe('invalid_argument');
    expect(await codeOf(world.client({ token: 'unknown' }).follow(id))).toBe('unauthenticated');
    expect(await codeOf(world.client({ token: writer.key }).follow(id))).toBe('forbidden');
    expect(await codeOf(world.client().follow(crypto.randomUUID()))).toBe('run_not_found');
    expect(await codeOf(world.client().follow(id, { after_sequence_index: 9 }))).toBe('cursor_ahead');
    world.proxy.inject({ status: 200, body: '<h1>Sign in to this network</h1>' });
    expect(await codeOf(world.client().follow(id))).toBe('unexpected_response');
    expect(world.proxy.seen).toHaveLength(6);
  });

  test('stops on a signal: between events, while reading and while backing off', async () => {
    const { id } = await runWith(['a', 'b'], { finish: false });
    for (const [stopAt, schedule] of [
      [0, (abort: () => void) => abort()],
      [2, setImmediate],
    ] as const) {
      const controller = new AbortController();
      let last;
      for await (const { sequence_index } of world.client().follow(id, { signal: controller.signal })) {
        if ((last = sequence_index) === stopAt) schedule(() => controller.abort());
      }
      expect(last).toBe(stopAt);
    }

    const controller = new AbortController();
    world.proxy.inject(problem(503, 'feed_full', { 'retry-after': '3600' }));
    const onState = (state: ConnectionState) => 'cause' in state && setImmediate(() => controller.abort());
    expect(await collect(world.client().follow(id, { signal: controller.signal, onState }))).toEqual([]);
  });

  test('closes its connection when the loop is left', async () => {
    const { id } = await runWith([], { finish: false });
    const events = world.client().follow(id);
    await events.next();
    await events.return();
    await expect(world.proxy.seen[0]!.closed).resolves.toBeUndefined();
  });
});

describe('following every run', () => {
  test('is ready once, and misses nothing that happens while it is cut off', async () => {
    let reconnect = () => {};
    const until = new Promise<void>((resolve) => (reconnect = resolve));
    world.proxy.inject(undefined, { until });
    const feed = world.client().followAll();
    expect((await feed.next()).value).toEqual({ type: 'ready', cursor: expect.any(String) });

    world.proxy.breakConnections();
    const { id } = await runWith(['not a lifecycle event']);
    reconnect();
    const started = (await feed.next()).value!;
    expect(started).toMatchObject({ type: 'activity', event_type: 'run.started', run: { run_id: id } });
    expect((await feed.next()).value).toMatchObject({ event_type: 'run.completed' });
    await feed.return();

    const resumed = world.client().followAll({ cursor: started.cursor });
    expect((await resumed.next()).value).toMatchObject({ type: 'ready' });
    expect((await resumed.next()).value).toMatchObject({ event_type: 'run.completed', run: { run_id: id } });
    await resumed.return();
  });
});
