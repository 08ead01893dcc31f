import type { Appended, AppendResults, Heartbeat } from '../wire.js';
import { errorOf, isRateLimited, isRunfeedError } from './errors.js';
import { type Entry, Gatherer } from './gatherer.js';
import type { TimeLimits, Transport } from './transport.js';

/** A larger crowd goes in parts, so that the server works on one while the database has another. More requests would only make each smaller. */
const LIMITS = { entries: 250, requests: 2, placeKeptMs: 200 };
/** After a 429, entries gather for this long and then need few requests. A longer `Retry-After` is left to the appends. */
const REST_MS = 1_000;

/** The claim under which a run is written. */
export interface Hold {
  runId: string;
  claimId: string;
}

/** Carries the appends and heartbeats of all of a client's runs in shared requests. A lone one leaves at once. */
export class SharedAppends {
  private readonly gatherer = new Gatherer((entries) => this.send(entries), LIMITS);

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
    const { promise, resolve, reject } = Promise.withResolvers<unknown>();
    this.gatherer.add({ json, resolve, reject });
    return promise as Promise<Result>;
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
      if (isRateLimited(error)) this.gatherer.rest(REST_MS);
      // Halving finds an entry that spoils the whole body, and gets under a proxy's size limit.
      if (entries.length > 1 && isRunfeedError(error) && (error.status === 400 || error.status === 413))
        await Promise.all([this.send(entries.splice(entries.length / 2)), this.send(entries)]);
      else for (const entry of entries) entry.reject(error);
    }
  }
}
