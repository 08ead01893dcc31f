import type { Appended, AppendResults, Heartbeat } from '../wire.js';
import { errorOf, isRateLimited, isRunfeedError } from './errors.js';
import type { TimeLimits, Transport } from './transport.js';

/** While these are under way, later entries gather. More would only make each request smaller. */
const REQUESTS_AT_ONCE = { always: 2, whenFull: 4 };
/** A request that takes longer gives up its place, so that one that hangs keeps no heartbeat waiting. */
const PLACE_KEPT_MS = 200;
/** After a 429, entries gather for this long and then need few requests. A longer `Retry-After` is left to the appends. */
const REST_MS = 1_000;
/**
 * A larger crowd goes in parts, so that the server works on one while the database has another. A UTF-16 unit is at most
 * three bytes, which keeps a request under its 8 MiB.
 */
const REQUEST = { entries: 250, chars: 2_000_000 };

interface Entry {
  json: string;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** The claim under which a run is written. */
export interface Hold {
  runId: string;
  claimId: string;
}

/** Carries the appends and heartbeats of all of a client's runs in shared requests. A lone one leaves at once. */
export class SharedAppends {
  private readonly waiting: Entry[] = [];
  private underWay = 0;
  private isResting = false;

  constructor(private readonly transport: Transport) {}

  /** @param events as JSON text, separated by commas. */
  append({ runId, claimId }: Hold, batch: number, events: string, limits: TimeLimits): Promise<Appended> {
    const json = `{"run_id":"${runId}","claim_id":"${claimId}","batch":${batch},"events":[${events}]}`;
    return this.transport.retrying(() => this.add(json), limits);
  }

  /** After a 429 it goes with the next request, until the next heartbeat is due. That one is its only other retry. */
  async heartbeat({ runId, claimId }: Hold, nextInMs: number): Promise<Heartbeat> {
    const nextAt = Date.now() + nextInMs;
    for (;;) {
      try {
        return await this.add(`{"run_id":"${runId}","claim_id":"${claimId}"}`);
      } catch (error) {
        if (!isRateLimited(error) || Date.now() >= nextAt) throw error;
      }
    }
  }

  private add<Result>(json: string): Promise<Result> {
    return new Promise((resolve, reject) => {
      // Lets the entries of one synchronous burst go together.
      if (this.waiting.push({ json, resolve, reject }) % REQUEST.entries === 1) queueMicrotask(this.flush);
    });
  }

  private readonly flush = (): void => {
    while (
      !this.isResting &&
      this.waiting.length > 0 &&
      this.underWay < REQUESTS_AT_ONCE[this.waiting.length < REQUEST.entries ? 'always' : 'whenFull']
    ) {
      let chars = 0;
      const end = this.waiting.findIndex(
        ({ json }, at) => ((chars += json.length) > REQUEST.chars && at > 0) || at >= REQUEST.entries,
      );
      const sent = this.send(this.waiting.splice(0, end < 0 ? Infinity : end));
      this.underWay++;
      let timer: ReturnType<typeof setTimeout>;
      void Promise.race([sent, new Promise((late) => (timer = setTimeout(late, PLACE_KEPT_MS)))]).then(() => {
        clearTimeout(timer);
        this.underWay--;
        this.flush();
      });
    }
  };

  private rest(): void {
    if (this.isResting) return;
    this.isResting = true;
    setTimeout(() => {
      this.isResting = false;
      this.flush();
    }, REST_MS);
  }

  private async send(entries: Entry[]): Promise<void> {
    try {
      const body = `{"appends":[${entries.map(({ json }) => json).join()}]}`;
      const { results } = await this.transport.json<AppendResults>(
        { method: 'POST', path: '/appends', body },
        { retryForMs: 0 },
      );
      entries.forEach((entry, at) => {
        const result = results[at] as (typeof results)[number];
        if (result.problem) entry.reject(errorOf(result.problem));
        else entry.resolve(result);
      });
    } catch (error) {
      if (isRateLimited(error)) this.rest();
      // Halving finds an entry that spoils the whole body, and gets under a proxy's size limit.
      if (entries.length > 1 && isRunfeedError(error) && (error.status === 400 || error.status === 413))
        await Promise.all([this.send(entries.splice(entries.length / 2)), this.send(entries)]);
      else for (const entry of entries) entry.reject(error);
    }
  }
}
