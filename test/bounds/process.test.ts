import { jest } from '@jest/globals';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { setImmediate as nextTick } from 'node:timers/promises';
import { loopShare } from '../../src/concurrency/loop-share.js';
import { Quota } from '../../src/concurrency/quota.js';
import { sendJson } from '../../src/http/respond.js';
import { whenHandled } from '../../src/http/when-over.js';
import { useCleanup } from '../support/cleanup.js';
import { until } from '../support/until.js';

const keep = useCleanup(afterEach);
afterEach(() => jest.useRealTimers());

test("after work that held the event loop, its tenant's next waits and another tenant's does not", async () => {
  const done = [];
  async function work(tenant, ms) {
    await loopShare.enter(tenant);
    for (const end = performance.now() + ms; performance.now() < end;);
    done.push(tenant);
  }
  loopShare.notePresent('quiet');
  loopShare.notePresent('noisy');
  const noisy = Promise.all([work('noisy', 100), work('noisy', 0)]);
  await nextTick();
  await Promise.all([noisy, work('quiet', 0)]);
  expect(done).toEqual(['noisy', 'quiet', 'noisy']);
});

test("a tenant waits for room in its own share, and takes none of another's", async () => {
  const quota = new Quota({ total: 20, perTenant: 10 });
  expect(await quota.takeInTurn('noisy', 50, 0)).toBe(7);
  const waiting = quota.takeInTurn('noisy', 4, 60_000);
  expect([await quota.takeInTurn('noisy', 4, 1), await quota.takeInTurn('quiet', 7, 0)]).toEqual([
    undefined,
    7,
  ]);
  quota.give('noisy', 7);
  expect([await waiting, quota.used]).toEqual([4, 11]);
});

/** A request on a connection that reads nothing. */
async function stalledRequest() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const reader = connect(server.address().port, '127.0.0.1')
    .on('error', () => undefined)
    .pause();
  await keep({ stop: () => (reader.destroy(), server.close()) });
  reader.write('GET / HTTP/1.1\r\nHost: x\r\n\r\n');
  const [{ socket }, response] = await once(server, 'request');
  return { reader, socket, response };
}

test('a reader that has not taken its answer within 30 s is cut off', async () => {
  const { socket, response } = await stalledRequest();
  jest.useFakeTimers({ doNotFake: ['nextTick'] });
  sendJson(response, 200, 'x'.repeat(30_000_000));
  jest.advanceTimersByTime(29_000);
  expect(socket.destroyed).toBe(false);
  jest.advanceTimersByTime(1_000);
  expect(socket.destroyed).toBe(true);
});

test('a body whose client has gone counts until its handler has answered', async () => {
  const { reader, response } = await stalledRequest();
  const release = jest.fn();
  whenHandled(response, release);
  reader.destroy();
  await once(response, 'close');
  expect(release).not.toHaveBeenCalled();
  sendJson(response, 201, {});
  await until(() => release.mock.calls.length === 1, 10_000);
});
