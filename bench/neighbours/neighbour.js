/** The tenant whose service is measured. It sends on schedule, whether or not its last request was answered. */
import { setTimeout as sleep } from 'node:timers/promises';
import { deltaEvent } from '../driver/events.js';
import { median, now } from '../driver/measure.js';
import { newRun, times } from '../wide/fixtures.js';
import { caller, Tally } from './caller.js';

const APPEND_EVERY_MS = 50;
const LEASED = { runs: 10, leaseS: 3, heartbeatMs: 1000 };
const WARM_UP_MS = 700;
/** How long the last requests may take before they count as unanswered. */
const PATIENCE_MS = 5000;
const APPEND = Buffer.from(JSON.stringify({ events: [deltaEvent('token')] }));

export class Neighbour {
  #site;
  #call;
  #leased = [];
  #requests = [];
  #isStopped = false;

  constructor(site) {
    this.#site = site;
    this.#call = caller(site.server.port, site.keys.neighbour);
  }

  async start() {
    const door = { worker: this.#site.door.neighbour };
    const path = `/runs/${await newRun(door)}/events`;
    const append = () => this.#call('POST', path, APPEND);
    // A cold server would raise the idle figure, and flatter every multiple of it.
    for (const end = now() + WARM_UP_MS; now() < end;) await append();
    this.#leased = await Promise.all(times(LEASED.runs, () => newRun(door, { lease_s: LEASED.leaseS })));
    void this.#every(APPEND_EVERY_MS, 0, 'append', append);
    void this.#every(LEASED.heartbeatMs / LEASED.runs, APPEND_EVERY_MS / 2, 'heartbeat', (turn) =>
      this.#call('POST', `/runs/${this.#leased[turn % LEASED.runs]}/heartbeat`, {}),
    );
  }

  async stop() {
    this.#isStopped = true;
    const answers = Promise.all(this.#requests.map(({ answered }) => answered));
    await Promise.race([answers, sleep(PATIENCE_MS, undefined, { ref: false })]);
  }

  /** The median wait of the appends that were due between two times. */
  p50(from, to) {
    const appends = this.#requests.filter(({ step, due }) => step === 'append' && due >= from && due < to);
    return median(appends.map(waitOf));
  }

  /** What became of its appends, heartbeats and runs since `from`. */
  async harm(from) {
    const requests = this.#requests.filter(({ due }) => due >= from);
    const others = new Tally();
    for (const { step, ok, status = 'unanswered' } of requests) {
      if (!ok && status !== 503) others.add(step, status);
    }
    const running = await this.#site.query(
      `SELECT FROM runfeed.runs WHERE id = ANY($1) AND status = 'running'`,
      [this.#leased],
    );
    return {
      unavailable: requests.filter(({ status }) => status === 503).length,
      otherFailures: others.phrases(),
      lostRuns: LEASED.runs - running.length,
      worstMs: Math.max(...requests.map(waitOf)),
    };
  }

  async #every(intervalMs, offsetMs, step, send) {
    for (let turn = 0, due = now() + offsetMs; ; turn++, due += intervalMs) {
      if (due > now()) await sleep(due - now());
      if (this.#isStopped) return;
      // A timer can fire a little early.
      const request = { step, due: Math.min(due, now()) };
      request.answered = send(turn).then(({ status, ok }) =>
        Object.assign(request, { status, ok, at: now() }),
      );
      this.#requests.push(request);
    }
  }
}

const waitOf = ({ due, at = now() }) => at - due;
