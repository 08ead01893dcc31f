import { execFileSync } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { HttpClient } from '../../src/webhooks/delivery/http-client.js';
import { addressRule } from '../../src/webhooks/rules/addresses.js';
import { useCleanup } from '../support/cleanup.js';
import { range } from '../support/until.js';
import { answering, startReceiver } from './receiver.js';

const keep = useCleanup(afterEach);

async function posting(url, { allow = ['127.0.0.1/32'], limitMs = 20_000 } = {}) {
  const client = new HttpClient(new URL(url), addressRule(allow), limitMs);
  await keep({ stop: () => client.close() });
  return () => client.post({}, '{}');
}

test.each(['127.0.0.1', 'localhost'])('%s is connected to only once its range is allowed', async (host) => {
  const receiver = await keep(startReceiver());
  const url = receiver.url.replace('127.0.0.1', host);
  for (const scheme of ['http:', 'https:']) {
    const post = await posting(url.replace('http:', scheme), { allow: [] });
    expect(await post()).toEqual({ status_code: null, failure: 'not_allowed' });
  }
  expect(receiver.connections).toBe(0);
  expect(await (await posting(url))()).toEqual({ status_code: 204, failure: null });
});

test('one connection serves many deliveries, and one that was closed meanwhile costs no attempt', async () => {
  const receiver = await keep(startReceiver());
  const post = await posting(receiver.url);
  await post();
  await post();
  expect(receiver.connections).toBe(1);
  receiver.answer = (response) => {
    receiver.answer = answering(200);
    response.destroy();
  };
  expect(await post()).toEqual({ status_code: 200, failure: null });
});

test('a redirect is not followed', async () => {
  const target = await keep(startReceiver());
  const receiver = await keep(startReceiver(answering(307, { location: target.url })));
  expect(await (await posting(receiver.url))()).toEqual({ status_code: 307, failure: 'redirect' });
  expect(target.connections).toBe(0);
});

test('a huge reply is cut off, and its status counts', async () => {
  const chunk = Buffer.alloc(64 * 1024);
  let chunksLeft = 4_096;
  const receiver = await keep(
    startReceiver((response) => {
      const write = () => {
        while (chunksLeft-- > 0) if (!response.write(chunk)) return;
        response.end();
      };
      response.on('drain', write);
      write();
    }),
  );
  expect(await (await posting(receiver.url))()).toEqual({ status_code: 200, failure: null });
  expect(chunksLeft).toBeGreaterThan(3_000);
});

test('the time limit ends a wait for an answer, and a reply that never ends', async () => {
  const silent = await keep(startReceiver(() => undefined));
  const endless = await keep(startReceiver((response) => response.write('.')));
  const replies = [silent, endless].map(async ({ url }) => (await posting(url, { limitMs: 1_500 }))());
  expect(await Promise.all(replies)).toEqual([
    { status_code: null, failure: 'timeout' },
    { status_code: 200, failure: null },
  ]);
});

test('a receiver that hangs up, answers with nonsense or does not speak TLS is a failure', async () => {
  const receiver = await keep(startReceiver((response) => response.destroy()));
  const post = await posting(receiver.url);
  expect((await post()).failure).toBe('connection');
  receiver.answer = (response) => response.socket.end('nonsense\r\n\r\n');
  expect((await post()).failure).toBe('connection');
  receiver.answer = answering(101, { connection: 'upgrade', upgrade: 'websocket' });
  expect((await post()).failure).toBe('connection');
  receiver.answer = (response) => response.socket.end('HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\ncut');
  expect(await post()).toEqual({ status_code: 200, failure: null });
  expect((await (await posting(receiver.url.replace('http:', 'https:')))()).failure).toBe('tls');
});

test("finding a name needs none of libuv's threads", async () => {
  const receiver = await keep(startReceiver());
  const post = await posting(receiver.url.replace('127.0.0.1', 'localhost'), { limitMs: 10_000 });
  const pipe = join(process.env.TEST_FOLDER, 'busy-threads');
  execFileSync('mkfifo', [pipe]);
  // Each holds a thread until the pipe has a writer.
  const opening = range(Number(process.env.UV_THREADPOOL_SIZE ?? 4)).map(() => open(pipe, 'r'));
  const reply = await post();
  const writer = openSync(pipe, 'r+');
  for (const file of await Promise.all(opening)) await file.close();
  closeSync(writer);
  expect(reply).toEqual({ status_code: 204, failure: null });
});
