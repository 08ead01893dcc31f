import type { Appended, AppendResults, Heartbeat } from '../wire.js';
import { errorOf, isRunfeedError } from './errors.js';
import type { TimeLimits, Transport } from './transport.js';

/** While these are under way, later entries gather. More would only make each request smaller. */
const REQUESTS_AT_ONCE = { always: 2, whenFull: 4 };
/** A request that takes longer gives up its place, so that one that hangs keeps no heartbeat waiting. */
const PLACE_KEPT_MS = 200;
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

  constructor(private readonly transport: Transport) {}

  /** @param events as JSON text, separated by commas. */
  append({ runId, claimId }: Hold, batch: number, events: string, limits: TimeLimits): Promise<Appended> {
    const json = `{"run_id":"${runId}","claim_id":"${claimId}","batch":${batch},"events":[${events}]}`;
    return this.transport.retrying(() => this.add(json), limits);
  }

  /** It is sent once: the next heartbeat is its retry. */
  heartbeat({ runId, claimId }: Hold): Promise<Heartbeat> {
    return this.add(`{"run_id":"${runId}","claim_id":"${claimId}"}`);
  }

  private add<Result>(json: string): Promise<Result> {
    return new Promise((resolve, reject) => {
      // Lets the entries of one synchronous burst go together.
      if (this.waiting.push({ json, resolve, reject }) % REQUEST.entries === 1) queueMicrotask(this.flush);
    });
  }

  private readonly flush = (): void => {
    while (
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

  private async send(entries: Entry[]): Promise<void> {
    try {
      const body = `{"appends":[${entries.map(({ json }) => json).join()}]}`;
      const { results } = await this.transport.json<AppendResults>({
        method: 'POST',
        path: '/appends',
        body,
      });
      entries.forEach((entry, at) => {
        const result = results[at] as (typeof results)[number];
        if (result.problem) entry.reject(errorOf(result.problem));
        else entry.resolve(result);
      });
    } catch (error) {
      // Halving finds an entry that spoils the whole body, and gets under a proxy's size limit.
      if (entries.length > 1 && isRunfeedError(error) && (error.status === 400 || error.status === 413))
        await Promise.all([this.send(entries.splice(entries.length / 2)), this.send(entries)]);
      else for (const entry of entries) entry.reject(error);
    }
  }
}
