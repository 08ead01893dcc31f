/** Shows that the driver notices a faulty feed: `node --test bench/driver/self-check.js`. */
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { replay } from './audience.js';
import { deltaEvent, EVENT_BYTES, newBase, TEXT_BYTES, writeText } from './events.js';

const [base, otherBase] = [newBase(), newBase()];

function event(number) {
  const text = Buffer.alloc(TEXT_BYTES);
  writeText(text, 0, number);
  return JSON.stringify(deltaEvent(text.toString()));
}
const [a, b, c] = [0, 1, 2].map((index) => event(base + index));

/** Expects three events from a server that sends `events` in chunks of `chunkBytes`. */
async function read(events, chunkBytes = Infinity) {
  const body = events.map((data) => `data: ${data}\n\n`).join('');
  const server = createServer(async (_, response) => {
    for (let at = 0; at < body.length; at += chunkBytes) {
      response.write(body.slice(at, at + chunkBytes));
      await nextTurn();
    }
    if (events.length < 3) response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    await replay({ base, written: 3, feed: { port: server.address().port, path: '/' } });
  } finally {
    server.close();
  }
}

test('an event has the stated size', () => assert.equal(a.length, EVENT_BYTES));

test('a correct feed passes however it is cut', async () => {
  for (const chunkBytes of [1, 7, 100, 171, 209, Infinity]) await read([a, b, c], chunkBytes);
});

const FAULTS = {
  'a gap': [[a, c], /was due/],
  'a repeat': [[a, a, b, c], /was due/],
  'a swap': [[b, a, c], /was due/],
  "another run's event": [[a, event(otherBase + 1), c], /was due/],
  'a missing tail': [[a, b], /ended after 2/],
  'an event that nobody sent': [[a, b, c, event(base + 3)], /more than/],
};
for (const [fault, [events, message]] of Object.entries(FAULTS)) {
  test(`${fault} fails`, () => assert.rejects(read(events), message));
}

test('a change to any byte of a text fails', async () => {
  const start = b.indexOf('~');
  for (let at = start; at <= start + TEXT_BYTES; at++) {
    await assert.rejects(read([a, `${b.slice(0, at)}#${b.slice(at + 1)}`, c], 150), /was due/);
  }
});
