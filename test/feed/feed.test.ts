import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { EventSource } from 'eventsource';
import * as fc from 'fast-check';
import { delay, map } from 'rxjs';
import { RunStore, UNSCOPED } from '../../src/index.js';
import { Api, delta, outcome } from '../support/api.js';
import { useService } from '../support/service.js';
import { range, until } from '../support/until.js';

const interceptor = {
  intercept: (_, next) =>
    next.handle().pipe(
      delay(5),
      map((value) => value),
    ),
};
const service = useService(
  { heartbeatS: 0.2, maxFollowers: 20 },
  { beforeListen: (app) => app.useGlobalInterceptors(interceptor) },
);
let owner, runId, live;

beforeAll(async () => (owner = await service.root.issue()));
beforeEach(async () => {
  runId = await owner.startRun();
  live = `/runs/${runId}/live`;
});

afterEach(async () => {
  jest.restoreAllMocks();
  await until(async () => (await service.root.metric('runfeed_followers')) === 0);
  expect(await service.root.metric('runfeed_watched_runs')).toBe(0);
  expect(service.app.get(RunStore).changes(UNSCOPED).commits$.observed).toBe(false);
});

/** Makes a step of admission take a while, as a busy database would. */
function slowDown(method, ms) {
  const instance = service.app.get(RunStore);
  const original = instance[method].bind(instance);
  jest.spyOn(instance, method).mockImplementation((...args) => sleep(ms).then(() => original(...args)));
}

describe('the wire', () => {
  test('carries views with their index, heartbeats and one end, and only views have an id', async () => {
    const feed = await owner.feed(live);
    expect(feed.headers).toMatchObject({
      'content-type': 'text/event-stream',
      'x-accel-buffering': 'no',
      'cache-control': expect.stringMatching(/no-cache.*no-transform/),
    });
    await until(() => feed.comments.length > 0);
    await owner.append(runId, delta('a\n\nid: 7\nevent: end\n\n'));
    await owner.finish(runId);
    await feed.done;
    const frames = (await owner.history(runId)).map(
      (view) => `id: ${view.sequence_index}\ndata: ${JSON.stringify(view)}\n\n`,
    );
    expect(feed.text.replaceAll(': keepalive\n\n', '').trimStart()).toBe(
      `${frames.join('')}event: end\ndata: {"reason":"terminal","cursor":2}\n\n`,
    );
  });

  test('resumes after any frame from the last id, which 0 is too', async () => {
    await owner.append(runId, delta('a'), delta('b'));
    for (const id of [0, 1, 2]) {
      const feed = await owner.feed(`${live}?max_duration_s=1&after_sequence_index=1`, {
        'last-event-id': `${id}`,
      });
      await feed.done;
      expect(feed.frames.map((frame) => frame.id)).toEqual([...range(2 - id, id + 1).map(String), undefined]);
      expect(feed.end).toEqual({ reason: 'max_duration', cursor: 2 });
    }
  });

  test('lets the stock EventSource take each event once, then stop on 204', async () => {
    await owner.append(runId, delta('a'));
    await owner.finish(runId);
    const statuses = [];
    const source = new EventSource(service.url + live, {
      async fetch(url, init) {
        const response = await fetch(url, { ...init, headers: { ...init.headers, ...owner.authorization } });
        statuses.push(response.status);
        return response;
      },
    });
    const ids = [];
    source.onmessage = (message) => ids.push(message.lastEventId);
    await until(() => source.readyState === EventSource.CLOSED);
    expect([ids, statuses]).toEqual([
      ['0', '1', '2'],
      [200, 204],
    ]);
  });

  test('works over HTTP/1.0, for HEAD, and behind another feed on the same connection', async () => {
    const exchange = async (...lines) => {
      const socket = connect(new URL(service.url).port, '127.0.0.1');
      socket.write(
        lines.map((line) => `${line}\r\nHost: a\r\nAuthorization: Bearer ${owner.key}\r\n\r\n`).join(''),
      );
      return (await socket.setEncoding('utf8').toArray()).join('');
    };
    const brief = `${live}?max_duration_s=1`;
    expect(await exchange(`GET ${brief} HTTP/1.0`)).toMatch(
      /\r\n\r\n\nid: 0\ndata: {.*}\n\n(: keepalive\n\n)*event: end\n.*\n\n$/,
    );
    expect(await exchange(`HEAD ${live} HTTP/1.1`)).toMatch(/^HTTP\/1.1 200[^{]*\r\n\r\n$/);
    expect((await exchange(`GET ${brief} HTTP/1.1`, `GET ${live} HTTP/1.1`)).match(/^id: 0$/gm)).toHaveLength(
      1,
    );
    expect(await exchange(`GET /runs/${runId} HTTP/1.1`, `GET ${brief} HTTP/1.1`)).toMatch(
      /"agent_name".*HTTP\/1.1 200.*\nid: 0\n.*event: end/s,
    );
  });
});

describe('a refusal', () => {
  test('keeps its status behind slow checks and an interceptor, and takes no slot', async () => {
    const finished = await owner.startRun();
    await owner.finish(finished);
    const stranger = await service.root.issue({ subject: 'stranger' });
    slowDown('getRunAccess', 20);
    slowDown('getRun', 20);
    const refusals = [
      [new Api(service.url).get(live), '401 unauthenticated'],
      [stranger.get(live), '404 run_not_found'],
      [owner.get(live, { 'last-event-id': '1' }), '409 cursor_ahead'],
      [owner.get(`/runs/${finished}/live`, { 'last-event-id': '1' }), '204'],
      [owner.get(`/runs/${finished}/live`, { 'last-event-id': '2147483647' }), '204'],
      ...['', '-1', '1.0', '1e1', '0x1', '2147483648', '00000000000', '0, 0'].map((id) => [
        owner.get(live, { 'last-event-id': id }),
        '400 invalid_argument',
      ]),
    ];
    for (const [asked, expected] of refusals) {
      const response = await asked;
      expect([outcome(response), response.headers.get('x-accel-buffering')]).toEqual([expected, null]);
    }
  });

  test('comes at a fifth of the slots for one tenant scope, and at all of them for everyone', async () => {
    const scopes = [
      { tenant_id: 'a' },
      { tenant_id: 'b' },
      { tenant_id: 'c' },
      { tenant_id: null },
      { all_tenants: true },
    ];
    const feeds = [];
    for (const scope of scopes) {
      const api = await service.root.issue({ ...scope, scopes: ['runs:read', 'runs:write', 'runs:all'] });
      const path = `/runs/${await api.startRun({ tenant_id: scope.all_tenants && 'a' })}/live`;
      const opened = await Promise.all(range(6).map((at) => api.feed(at % 2 ? path : '/live')));
      expect(opened.map((feed) => feed.status).sort()).toEqual([200, 200, 200, 200, 503, 503]);
      feeds.push(...opened);
    }
    const refused = await owner.get(live);
    expect([outcome(refused), refused.headers.get('retry-after')]).toEqual(['503 feed_full', '5']);
    feeds.forEach((feed) => feed.close());
  });
});

describe('a follower', () => {
  test('gets each event once and in order, whenever it joins and whoever leaves', async () => {
    const step = fc.record({ events: fc.integer({ min: 1, max: 40 }), from: fc.nat(), leaves: fc.boolean() });
    const property = fc.property(fc.array(step, { minLength: 2, maxLength: 4 }), async (steps) => {
      const id = await owner.startRun();
      const stayed = [];
      let last = 0;
      for (const { events, from, leaves } of steps) {
        const after = from % (last + 1);
        const appends = range(3).map(() => owner.append(id, ...range(events).map(() => delta('x'))));
        const feed = await owner.feed(`/runs/${id}/live?after_sequence_index=${after}`);
        if (leaves) feed.close();
        else stayed.push({ feed, after });
        await Promise.all(appends);
        last += 3 * events;
      }
      expect(await owner.finish(id)).toMatchObject({ status: 'success', last_sequence_index: last + 1 });
      const log = await owner.history(id);
      for (const { feed, after } of stayed) {
        await feed.done;
        expect(feed.events).toEqual(log.slice(after + 1));
      }
      await until(async () => (await service.root.metric('runfeed_followers')) === 0);
    });
    await fc.assert(property, { seed: 11, numRuns: 20, endOnFailure: true });
  });

  test('sees a pause in full only while it is active, and stays open through it', async () => {
    const early = await owner.feed(live);
    const pauseId = await owner.pause(runId);
    const during = await owner.feed(live);
    await Promise.all([early.received(2), during.received(2)]);
    await owner.approve(runId, pauseId);
    const late = await owner.feed(live);
    await Promise.all([early, during, late].map((feed) => feed.received(3).then(feed.close)));
    expect([early, during, late].map((feed) => feed.events[1].data.pending_tool_calls[0].params)).toEqual([
      { amount: 40 },
      { amount: 40 },
      undefined,
    ]);
  });

  test('costs no query for a local event', async () => {
    const feeds = await Promise.all(range(4).map(() => owner.feed(live)));
    await Promise.all(feeds.map((feed) => feed.received(1)));
    const reads = jest.spyOn(service.app.get(RunStore), 'readLog');
    await owner.append(runId, delta('a'));
    await Promise.all(feeds.map((feed) => feed.received(2).then(feed.close)));
    expect(reads).not.toHaveBeenCalled();
  });

  test('whose query fails in mid-stream gets an error end with no text, and continues on reconnect', async () => {
    for (let count = 0; count < 3; count++)
      await owner.append(runId, ...range(1000).map(() => delta('x'.repeat(200))));
    await owner.finish(runId);
    const store = service.app.get(RunStore);
    const read = store.readLog.bind(store);
    const failing = jest
      .spyOn(store, 'readLog')
      .mockImplementation((tenant, id, page) =>
        page.after < 0 ? read(tenant, id, page) : service.sql('SELECT secret_column'),
      );
    const first = await owner.feed(live);
    await first.done;
    expect(first.end).toEqual({ reason: 'error', cursor: first.indexes.at(-1) });
    expect(first.text).not.toContain('secret_column');

    failing.mockRestore();
    const second = await owner.feed(live, { 'last-event-id': `${first.end.cursor}` });
    await second.done;
    expect([...first.indexes, ...second.indexes]).toEqual(range(3002));
  });

  test('that drops its socket at any stage leaves nothing behind', async () => {
    await owner.append(runId, ...range(200).map(() => delta('x'.repeat(500))));
    slowDown('getRunAccess', 4);
    slowDown('getRun', 4);
    slowDown('getRunState', 4);
    for (const wave of range(100)) {
      await Promise.all(
        range(4).map(async (at) => {
          const socket = connect(new URL(service.url).port, '127.0.0.1').on('error', () => undefined);
          await new Promise((sent) =>
            socket.write(
              `GET ${at ? live : '/live'} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer ${owner.key}\r\n\r\n`,
              sent,
            ),
          );
          await (wave % 5 === 4 ? new Promise((heard) => socket.once('data', heard)) : sleep(wave % 25));
          socket[at % 2 ? 'destroy' : 'resetAndDestroy']();
        }),
      );
    }
    jest.restoreAllMocks();
    await until(async () => (await service.root.metric('runfeed_followers')) === 0);
    const feeds = await Promise.all(range(4).map(() => owner.feed(live)));
    expect(feeds.map((feed) => feed.status)).toEqual([200, 200, 200, 200]);
    feeds.forEach((feed) => feed.close());
  });
});

describe('the feed of all runs', () => {
  test('starts from now, with the lifecycle events of the runs that the caller reaches', async () => {
    const [stranger, foreigner] = [
      await service.root.issue({ subject: 'stranger' }),
      await service.root.issue({ tenant_id: 'globex' }),
    ];
    const [mine, everyone] = [await owner.feed('/live'), await service.root.feed('/live')];
    await stranger.startRun();
    await foreigner.startRun();
    await owner.append(runId, delta('a'));
    await owner.pause(runId);
    await Promise.all([mine.received(1), everyone.received(3)]);
    [mine, everyone].forEach((feed) => feed.close());
    expect(mine.frames[0]).toMatchObject({ event: 'ready', id: expect.any(String) });
    const [run, pause] = [
      await owner.ok('GET', `/runs/${runId}`),
      await owner.ok('GET', `/runs/${runId}/pending`),
    ];
    expect(mine.events).toEqual([
      { event_type: 'run.paused', sequence_index: 2, run, pause, can_answer: true },
    ]);
  });

  test('resumes from any id with nothing missed, and with runs as they stand by then', async () => {
    const first = await owner.feed('/live?max_duration_s=0.2');
    await first.done;
    expect(first.end).toEqual({ reason: 'max_duration', cursor: first.frames[0].id });

    await owner.approve(runId, await owner.pause(runId));
    const others = await Promise.all(range(510).map(() => owner.startRun()));
    await service.root.ok('DELETE', `/runs/${others.pop()}`);
    const second = await owner.feed('/live', { 'last-event-id': first.end.cursor });
    await second.received(511);
    second.close();
    expect(second.events.slice(0, 2)).toMatchObject(
      ['run.paused', 'run.resumed'].map((event_type) => ({
        event_type,
        run: { status: 'queued' },
        pause: null,
      })),
    );
    expect(
      second.events
        .slice(2)
        .map(({ run }) => run.run_id)
        .sort(),
    ).toEqual(others.sort());

    const third = await owner.feed('/live', { 'last-event-id': second.frames[300].id });
    await third.received(211);
    third.close();
    expect(third.events).toEqual(second.events.slice(300));

    // Someone who reaches none of them moves past them, and need not read them at every reconnect.
    const stranger = await service.root.issue({ subject: 'idle' });
    const passed = await stranger.feed('/live?max_duration_s=2', { 'last-event-id': first.end.cursor });
    await passed.done;
    expect(passed.events).toEqual([]);
    const latest = await owner.startRun();
    const rest = await owner.feed('/live', { 'last-event-id': passed.end.cursor });
    await until(() => rest.events.at(-1)?.run.run_id === latest);
    rest.close();
    expect(rest.events).toHaveLength(1);
    for (const id of ['7', 'A'.repeat(22)])
      expect(outcome(await owner.get('/live', { 'last-event-id': id }))).toBe('400 invalid_argument');
  });
});
