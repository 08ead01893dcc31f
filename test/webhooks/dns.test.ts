import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { HttpClient } from '../../src/webhooks/delivery/http-client.js';
import { addressRule } from '../../src/webhooks/rules/addresses.js';
import { useCleanup } from '../support/cleanup.js';
import { range, until } from '../support/until.js';
import { startReceiver } from './receiver.js';

const keep = useCleanup(afterEach);

/** On loopback. It gives 127.0.0.1 for `found.test` but never an IPv6 answer, denies `missing.test`, and ignores the rest. */
async function startDns() {
  const socket = createSocket('udp4');
  const asked = new Set();
  socket.on('message', (query, { port, address }) => {
    const label = query.toString('latin1', 13, 13 + query[12]).toLowerCase();
    const question = query.subarray(12, query.indexOf(0, 12) + 5);
    const isFound = label === 'found' && question.at(-3) === 1;
    asked.add(label);
    if (!isFound && label !== 'missing') return;
    const header = [query[0], query[1], 0x81, isFound ? 0x80 : 0x83, 0, 1, 0, Number(isFound), 0, 0, 0, 0];
    const record = isFound ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1] : [];
    socket.send(Buffer.from([...header, ...question, ...record]), port, address);
  });
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  return { asked, servers: [`127.0.0.1:${socket.address().port}`], stop: () => void socket.close() };
}

async function setUp() {
  const dns = await keep(startDns());
  const receiver = await keep(startReceiver());
  function post(host, { allow = ['127.0.0.1'], limitMs = 20_000 } = {}) {
    const url = new URL(receiver.url.replace('127.0.0.1', host));
    const client = new HttpClient(url, addressRule(allow), 30_000, { servers: dns.servers, limitMs });
    void keep({ stop: () => client.close() });
    return client.post({}, '{}');
  }
  return { dns, receiver, post };
}

test('names that get no answer delay no other', async () => {
  const { dns, post } = await setUp();
  let ended = 0;
  for (const each of range(8)) void post(`slow${each}.test`).then(() => ended++);
  await until(() => dns.asked.size === 8);
  expect(await post('found.test')).toEqual({ status_code: 204, failure: null });
  expect(ended).toBe(0);
});

test('a name that is unknown, or gets no answer in time, is a failure of DNS', async () => {
  const { post } = await setUp();
  expect(await post('missing.test')).toEqual({ status_code: null, failure: 'dns' });
  expect(await post('slow.test', { limitMs: 100 })).toEqual({ status_code: null, failure: 'dns' });
});

test('what a name resolves to must be allowed, and localhost asks no server', async () => {
  const { dns, receiver, post } = await setUp();
  expect((await post('found.test', { allow: [] })).failure).toBe('not_allowed');
  expect(receiver.connections).toBe(0);
  expect((await post('localhost')).failure).toBeNull();
  expect([...dns.asked]).toEqual(['found']);
});
