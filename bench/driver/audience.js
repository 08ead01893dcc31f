import { Connection, received, receivedView, requestHead } from './connection.js';
import { isRecord, MARKER, RECORD_BYTES, viewOf } from './events.js';
import { inTime, now } from './measure.js';

/** Below the smallest listen backlog among the targets, so that no connection waits for a SYN retry. */
const CONNECT_WAVE = 250;
const END_FRAME_BYTES = 60;

/** One live reader. It checks that the next event is the one due, byte for byte. */
class Follower extends Connection {
  /** The start of a record that a read or a chunk cut short. */
  #partial = null;
  #lastBodyEnd = 0;

  constructor(audience, port, request, count) {
    super(port);
    this.audience = audience;
    this.count = count;
    this.socket.write(request);
  }

  onHead() {
    this.audience.arrived();
  }

  onBody(start, end) {
    this.#lastBodyEnd = end;
    const time = this.audience.onDelivery ? now() : 0;
    let at = this.#partial ? this.#completePartial(start, end, time) : start;
    while (at < end && (at = received.indexOf(MARKER, at)) < end) {
      if (at + RECORD_BYTES > end) this.#partial = Buffer.copyBytesFrom(received, at, end - at);
      else this.#deliver(receivedView, at, time);
      at += RECORD_BYTES;
    }
  }

  #completePartial(start, end, time) {
    const until = Math.min(end, start + RECORD_BYTES - this.#partial.length);
    const record = Buffer.concat([this.#partial, received.subarray(start, until)]);
    this.#partial = record.length < RECORD_BYTES ? record : null;
    if (!this.#partial) this.#deliver(viewOf(record), 0, time);
    return until;
  }

  #deliver(view, at, time) {
    const { audience } = this;
    if (!isRecord(view, at, audience.base + this.count)) {
      const text = Buffer.from(view.buffer, view.byteOffset + at, RECORD_BYTES);
      return this.onError(new Error(`Event ${audience.base + this.count} was due, but this came: ${text}`));
    }
    audience.onDelivery?.(this.count, time);
    if (++this.count === audience.goal) audience.arrived();
  }

  onEnd() {
    const tail = received.latin1Slice(Math.max(0, this.#lastBodyEnd - END_FRAME_BYTES), this.#lastBodyEnd);
    this.onError(new Error(`The feed ended after ${this.count} events, with ${JSON.stringify(tail)}.`));
  }

  onError(error) {
    this.audience.fail(error);
  }
}

/** The followers of one run. Set `onDelivery(index, time)` to hear of each event that one gets. */
export class Audience {
  onDelivery = null;
  goal = -1;
  #followers = [];
  #awaited = 0;
  #waiter = null;
  #error = null;

  constructor(run) {
    this.base = run.base;
    this.feed = run.feed;
  }

  /** Connects `size` more followers and waits for their headers. They have `seen` events already. */
  async join(size, { seen = 0, headers, wave = CONNECT_WAVE } = {}) {
    const request = Buffer.from(requestHead('GET', this.feed, { Accept: 'text/event-stream', ...headers }));
    this.goal = -1;
    for (let left = size; left > 0; left -= wave) {
      const joining = Math.min(left, wave);
      for (let i = 0; i < joining; i++)
        this.#followers.push(new Follower(this, this.feed.port, request, seen));
      await this.#wait(joining, 'headers');
    }
  }

  /** Waits until every follower has exactly `count` events. */
  async reach(count) {
    this.goal = count;
    await this.#wait(this.#followers.filter((follower) => follower.count < count).length, `${count} events`);
    if (this.#error) throw this.#error;
    if (this.#followers.some((follower) => follower.count > count)) {
      throw new Error(`A follower got more than the ${count} events that were sent.`);
    }
  }

  leave() {
    for (const follower of this.#followers.splice(0)) follower.close();
  }

  arrived() {
    if (--this.#awaited === 0) this.#waiter.resolve();
  }

  fail(error) {
    this.#error ??= error;
    this.#waiter?.reject(this.#error);
  }

  async #wait(followers, what) {
    if (this.#error) throw this.#error;
    if (followers === 0) return;
    this.#awaited = followers;
    const all = new Promise((resolve, reject) => (this.#waiter = { resolve, reject }));
    await inTime(all, () => `${this.#awaited} followers still wait for ${what}.`);
  }
}

/** Runs `job` with `size` followers on `run`, and disconnects them afterwards. */
export async function withAudience(run, size, job) {
  const audience = new Audience(run);
  try {
    await audience.join(size);
    return await job(audience);
  } finally {
    audience.leave();
  }
}

/** Reads a run from its start, and checks that it holds every event that was acknowledged. */
export const replay = (run) => withAudience(run, 1, (audience) => audience.reach(run.written));
