import { JsonText, stringifyJson } from '../domain/json.js';
import type { BulkResults } from '../wire.js';
import { errorOf, isRunfeedError, isTransient } from './errors.js';
import { type Entry, Gatherer } from './gatherer.js';
import type { Transport } from './transport.js';

/** Each route's list of entries, and how they gather. With one request at a time, runs that came together stay together. */
const ROUTES = {
  starts: { list: 'starts', entries: 100, requests: 1, placeKeptMs: 50 },
  finishes: { list: 'finishes', entries: 100, requests: 1, placeKeptMs: 50 },
  claims: { list: 'idempotency_keys', entries: 64, requests: 1, placeKeptMs: 200 },
  results: { list: 'run_ids', entries: 100, requests: 1, placeKeptMs: 25 },
};

interface Sharer extends Entry {
  /** Sends it to its own route instead. */
  alone: () => Promise<unknown>;
  signal: AbortSignal | undefined;
}

/** One of the routes under `/bulk`. Calls that are made together share a request to it, and a lone call uses its own route. */
export class BulkRoute {
  private readonly gatherer: Gatherer<Sharer>;

  /** @param common the body's fields besides its entries. */
  constructor(
    private readonly transport: Transport,
    private readonly name: keyof typeof ROUTES,
    private readonly common: { wait_s?: number } = {},
  ) {
    this.gatherer = new Gatherer((all) => this.send(all), ROUTES[name]);
  }

  /** One attempt. It gives what the call's own route would, or null where another entry's answer ended the wait. */
  add<Answer>(json: string, alone: () => Promise<Answer>, signal: AbortSignal | undefined): Promise<Answer> {
    const { promise, resolve, reject } = Promise.withResolvers<unknown>();
    this.gatherer.add({ json, alone, signal, resolve, reject });
    return promise as Promise<Answer>;
  }

  private async send(entries: Sharer[]): Promise<void> {
    const wanted = entries.filter(({ signal }) => !signal?.aborted);
    for (const { signal, reject } of entries) if (signal?.aborted) reject(signal.reason);
    await (wanted.length > 1 ? this.sendTogether(wanted) : Promise.all(wanted.map(sendAlone)));
  }

  private async sendTogether(entries: Sharer[]): Promise<void> {
    const { signal, close } = whileAnyWaits(entries);
    const list = new JsonText(`[${entries.map(({ json }) => json).join()}]`);
    const body = stringifyJson({ ...this.common, [ROUTES[this.name].list]: list });
    try {
      const answers = await this.transport.json<BulkResults<unknown> | null>(
        { method: 'POST', path: `/bulk/${this.name}`, body, waitS: this.common.wait_s },
        { retryForMs: 0, signal },
      );
      entries.forEach((entry, at) => {
        const { answer = null, problem } = answers?.results[at] ?? {};
        if (!problem) entry.resolve(answer);
        else if (problem.code === 'too_large') void sendAlone(entry);
        else entry.reject(errorOf(problem));
      });
    } catch (error) {
      // One entry may have spoilt the body, or a proxy may not pass this route.
      const isRefused = isRunfeedError(error) && (error.status ?? 0) >= 400 && !isTransient(error);
      if (isRefused) await Promise.all(entries.map(sendAlone));
      else for (const entry of entries) entry.reject(error);
    } finally {
      close();
    }
  }
}

const sendAlone = ({ alone, resolve, reject }: Sharer) => alone().then(resolve, reject);

/** Rejects an entry as soon as its signal aborts, and gives a signal that aborts once they all have. */
function whileAnyWaits(entries: Sharer[]): { signal: AbortSignal; close: () => void } {
  const request = new AbortController();
  const signals = new Set(entries.map(({ signal }) => signal));
  const leave = ({ target }: Event) => {
    for (const { signal, reject } of entries) if (signal === target) reject(signal.reason);
    signals.delete(target as AbortSignal);
    if (signals.size === 0) request.abort();
  };
  for (const signal of signals) signal?.addEventListener('abort', leave);
  return {
    signal: request.signal,
    close: () => signals.forEach((signal) => signal?.removeEventListener('abort', leave)),
  };
}
