import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Connection, requestHead } from './connection.js';
import { deltaEvent, EVENT_BYTES, MARKER, TEXT_BYTES, writeText } from './events.js';
import { now } from './measure.js';

const ANSWER_TIMEOUT_MS = 60_000;

/** Appends to one run, one request at a time, and counts what was acknowledged in `run.written`. */
class Writer extends Connection {
  #run;
  #batch;
  #sentAt;
  #request;
  #firstText;
  #keyAt;
  #waiter = null;
  #error = null;

  constructor(run, { batch = 1, sentAt, keyed }) {
    super(run.append.port);
    this.#run = run;
    this.#batch = batch;
    this.#sentAt = sentAt;
    const event = JSON.stringify(deltaEvent('~'.repeat(TEXT_BYTES)));
    const body = Array(batch).fill(event).join(',');
    const wrapped = run.append.envelope.join(body);
    const headers = { 'Content-Type': 'application/json', 'Content-Length': wrapped.length };
    const key = keyed && (headers['Idempotency-Key'] = randomUUID());
    this.#request = Buffer.from(requestHead('POST', run.append, headers) + wrapped);
    this.#firstText = this.#request.indexOf(MARKER, -wrapped.length);
    if (keyed) this.#keyAt = this.#request.indexOf(key);
    this.socket.setTimeout(ANSWER_TIMEOUT_MS, () => this.onError(new Error('An append got no answer.')));
  }

  append(dueAt) {
    if (this.#error) return Promise.reject(this.#error);
    const { base, written } = this.#run;
    for (let i = 0; i < this.#batch; i++) {
      writeText(this.#request, this.#firstText + i * (EVENT_BYTES + 1), base + written + i);
    }
    if (this.#keyAt) this.#request.latin1Write(randomUUID(), this.#keyAt);
    this.#sentAt?.fill(dueAt ?? now(), written, written + this.#batch);
    this.socket.write(this.#request);
    return new Promise((resolve, reject) => (this.#waiter = { resolve, reject }));
  }

  async appendFor(durationMs) {
    for (const end = now() + durationMs; now() < end;) await this.append();
  }

  async appendSteadily(durationMs, perSecond) {
    const start = now() + 1000 / perSecond;
    for (let due = start; due < start + durationMs; due += 1000 / perSecond) {
      const early = due - now();
      if (early > 0) await sleep(early);
      // One that a slow answer held up is timed from when it was due, or a stall would count only once.
      await this.append(early > 0 ? undefined : due);
    }
  }

  onBody() {}

  onEnd() {
    this.#run.written += this.#batch;
    this.#waiter.resolve();
  }

  onError(error) {
    this.#error ??= error;
    this.#waiter?.reject(error);
  }
}

/** Runs `job` with a writer. Options: events in a `batch`, `sentAt` to note send times in, and `keyed` for idempotency keys. */
export async function withWriter(run, options, job) {
  const writer = new Writer(run, options);
  try {
    await once(writer.socket, 'connect');
    return await job(writer);
  } finally {
    writer.close();
  }
}

/** Appends `count` events, `batch` a request. */
export function fill(run, count, batch = Math.min(count, 100)) {
  return withWriter(run, { batch }, async (writer) => {
    for (let sent = 0; sent < count; sent += batch) await writer.append();
  });
}
