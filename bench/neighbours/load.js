/** What a load acts through. It lives in a process of its own, where it cannot delay the neighbour's timing. */
import { connect as connectSocket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { requestHead } from '../driver/connection.js';
import { now } from '../driver/measure.js';
import { figure } from '../report.js';
import { bearer } from '../targets/runfeed-server.js';
import { times } from '../wide/fixtures.js';
import { caller, Tally } from './caller.js';
import { poll } from './site.js';

/** How long a load may wait for work that it started. */
export const WORK_BOUND_MS = 15_000;
/** Keeps a load from spinning on a server that has gone. */
const AFTER_NO_ANSWER_MS = 100;

export class Load {
  tally = new Tally();
  notes = [];
  /** Goals of the load's own that were not met. */
  misses = [];

  constructor({ port, keys, databaseUrl, durationMs }, query) {
    Object.assign(this, { port, keys, databaseUrl, durationMs, query });
    this.begin();
  }

  /** The measured time starts here. A load that has something to set up first calls it again afterwards. */
  begin() {
    this.from = now();
  }

  get seconds() {
    return `${figure((now() - this.from) / 1000)} s`;
  }

  /** Calls as `role`, and counts the outcome under `step`. */
  async call(step, role, method, path, body) {
    this.tally.add(step, 'unanswered');
    const answer = await caller(this.port, this.keys[role])(method, path, body);
    this.#settle(step, answer.status);
    if (typeof answer.status !== 'number') await sleep(AFTER_NO_ANSWER_MS);
    return answer;
  }

  /** Repeats `job(lane)` in `count` lanes until the time is up. */
  async lanes(count, job) {
    const lane = async (index) => {
      while (now() < this.from + this.durationMs) await job(index);
    };
    await Promise.all(times(count, lane));
  }

  /** Sends a GET `count` times on a new socket, which stops reading once it has the first status. It stays open. */
  stall(step, role, path, count = 1) {
    const socket = connectSocket({ host: '127.0.0.1', port: this.port });
    this.tally.add(step, 'unanswered');
    const outcome = new Promise((resolve) => {
      socket.on('error', ({ code }) => resolve(code)).on('end', () => resolve('closed'));
      socket.once('data', (bytes) => (socket.pause(), resolve(bytes.latin1Slice(9, 12))));
    });
    socket.write(requestHead('GET', { path, headers: bearer(this.keys[role]) }).repeat(count));
    void outcome.then((status) => this.#settle(step, status));
  }

  /** Waits for work that the server does by itself, and notes how long it took. */
  async finished(what, isDone) {
    const done = await poll(isDone, this.from + WORK_BOUND_MS);
    this.notes.push(`${done ? '' : 'not '}${what} after ${this.seconds}`);
  }

  #settle(step, status) {
    this.tally.add(step, 'unanswered', -1);
    this.tally.add(step, status);
  }
}
