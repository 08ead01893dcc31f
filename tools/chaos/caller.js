/** Plain HTTP with no affinity. It does not use the project's client, which could hide what the server got wrong. */
import { randomUUID } from 'node:crypto';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';

export const between = (low, high) => low + Math.floor(Math.random() * (high - low + 1));

/** How long an entry for `/appends` waits for others to share its request. */
const GATHER_MS = 10;

export class Caller {
  #gathering;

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

  /** Sends an entry to `/appends` with those of other runs, until its result is other than 503. Throws unless that has the expected problem, or none. */
  async append(entry, expectedCode) {
    for (;;) {
      const { appends, answer } = (this.#gathering ??= this.#gather());
      const at = appends.push(entry) - 1;
      const result = (await answer).body.results[at];
      if (result.problem?.code === expectedCode) return result;
      if (result.problem?.status !== 503) throw new Error(`POST /appends answered ${JSON.stringify(result)}`);
      this.counts.retries++;
      await sleep(between(50, 300));
    }
  }

  /** Sends entries to a bulk route, each until it has its answer. Throws on a problem other than 503. */
  async bulk(route, entries, list = route, common = {}) {
    const answers = new Map();
    for (let left = entries; left.length > 0; left = left.filter((entry) => !answers.has(entry))) {
      const { body } = await this.call('POST', `/bulk/${route}`, { ...common, [list]: left }, [200, 204]);
      for (const [at, { answer, problem }] of (body.results ?? []).entries()) {
        if (answer) answers.set(left[at], answer);
        else if (problem?.status === 503) await sleep(between(50, 300));
        else if (problem) throw new Error(`POST /bulk/${route} answered ${JSON.stringify(problem)}`);
      }
    }
    return entries.map((entry) => answers.get(entry));
  }

  #gather() {
    const appends = [];
    const answer = sleep(GATHER_MS).then(() => {
      this.#gathering = undefined;
      return this.call('POST', '/appends', { appends });
    });
    return { appends, answer };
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
