/** Plain HTTP with no affinity. It does not use the project's client, which could hide what the server got wrong. */
import { randomUUID } from 'node:crypto';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';

export const between = (low, high) => low + Math.floor(Math.random() * (high - low + 1));

export class Caller {
  /** `counts` gathers `retries` and `reconnects`. */
  constructor(urls, key, counts) {
    Object.assign(this, { urls, key, counts });
  }

  /** Repeats a request, under one idempotency key, until it gets an answer other than 503. Throws if that is not an expected one. */
  async call(method, path, body, expected = [200, 201], claimId) {
    const isKeyed = method === 'POST' && path.startsWith('/runs');
    const headers = {
      'content-type': 'application/json',
      ...(isKeyed && { 'idempotency-key': randomUUID() }),
      ...(claimId && { 'runfeed-claim': claimId }),
    };
    for (;;) {
      const answer = await this.#open(method, path, headers, JSON.stringify(body))
        .then(async (response) => ({ status: response.statusCode, text: await text(response) }))
        .catch(() => undefined);
      if (expected.includes(answer?.status))
        return { status: answer.status, body: answer.text && JSON.parse(answer.text) };
      if (answer && answer.status !== 503) throw new Error(`${method} ${path} answered ${answer.text}`);
      this.counts.retries++;
      await sleep(between(50, 300));
    }
  }

  /** Passes on every frame but `end`, repeats included, and resumes from the last id until the feed is terminal. */
  async follow(path, onFrame) {
    let lastId;
    let isOver = false;
    function onEvent(frame) {
      lastId = frame.id ?? lastId;
      if (frame.event === 'end') isOver = JSON.parse(frame.data).reason === 'terminal';
      else onFrame(frame);
    }
    for (;;) {
      const headers = lastId === undefined ? {} : { 'last-event-id': lastId };
      const response = await this.#open('GET', path, headers).catch(() => undefined);
      const status = response?.statusCode;
      if (status === 200) {
        const parser = createParser({ onEvent });
        response.setEncoding('utf8').on('data', (chunk) => parser.feed(chunk));
        await new Promise((resolve) => response.on('error', resolve).on('close', resolve));
      } else {
        response?.resume();
      }
      if (isOver || status === 204) return;
      if (![200, 503, undefined].includes(status)) throw new Error(`GET ${path} answered ${status}`);
      this.counts.reconnects++;
      await sleep(between(200, 1_000));
    }
  }

  #open(method, path, headers, body) {
    const url = this.urls[between(0, this.urls.length - 1)] + path;
    return new Promise((resolve, reject) => {
      request(url, { method, headers: { ...headers, authorization: `Bearer ${this.key}` } }, resolve)
        .on('error', reject)
        .end(body);
    });
  }
}
