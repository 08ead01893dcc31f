import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { OwnClient } from './connect.js';

export const HINT_CHANNEL = 'runfeed';
export const LISTENER_NAME = 'runfeed listener';

export const PROBE_EVERY_MS = 3_000;
const PROBE_TIMEOUT_MS = 1_500;
const RETRY_MS = { first: 100, longest: 15_000 };

export interface ListenerEvents {
  /** Sends a notification by the pool, as every other instance does. */
  probe(payload: string): void;
  failed(error: unknown): void;
  heard(payload: string): void;
  healthChanged(healthy: boolean): void;
}

/**
 * Listens on a connection of its own until `signal` aborts. A connection can be cut without a word, and a transaction
 * pooler accepts LISTEN and delivers nothing, so only hearing a notification counts as health.
 */
export async function listenForHints(
  connect: () => Promise<pg.ClientConfig>,
  instance: string,
  events: ListenerEvents,
  signal: AbortSignal,
): Promise<void> {
  for (let retryMs = RETRY_MS.first; !signal.aborted; retryMs = Math.min(retryMs * 2, RETRY_MS.longest)) {
    const config = await connect().catch((error: unknown) => events.failed(error));
    if (config && (await listenUntilDeaf(config, instance, events, signal))) retryMs = RETRY_MS.first;
    events.healthChanged(false);
    await sleep(retryMs, undefined, { signal }).catch(() => undefined);
  }
}

/** Resolves to whether it ever heard anything. */
function listenUntilDeaf(
  config: pg.ClientConfig,
  instance: string,
  events: ListenerEvents,
  signal: AbortSignal,
): Promise<boolean> {
  if (signal.aborted) return Promise.resolve(false);
  return new Promise((resolve) => {
    const client = new OwnClient({ ...config, application_name: LISTENER_NAME });
    const ownProbe = `${instance}:${randomUUID()}`;
    let everHeard = false;
    let stopped = false;
    let deadline: NodeJS.Timeout | undefined = setTimeout(stop, 2 * PROBE_TIMEOUT_MS);
    let probes: NodeJS.Timeout | undefined;

    function probe(): void {
      deadline ??= setTimeout(stop, PROBE_TIMEOUT_MS);
      events.probe(ownProbe);
    }

    function stop(): void {
      stopped = true;
      clearTimeout(deadline);
      clearInterval(probes);
      signal.removeEventListener('abort', stop);
      void client.end();
      // A silent peer would never finish the goodbye.
      setImmediate(() => client.connection.stream.destroy());
      resolve(everHeard);
    }

    function fail(error: unknown): void {
      if (!stopped) events.failed(error);
      stop();
    }

    signal.addEventListener('abort', stop);
    client.on('error', fail).on('notification', ({ payload = '' }) => {
      // A pooler passes on what happens to arrive during LISTEN itself, so the first proof must have been sent later.
      if (!everHeard && payload !== ownProbe) return;
      clearTimeout(deadline);
      deadline = undefined;
      if (!everHeard) events.healthChanged(true);
      everHeard = true;
      events.heard(payload);
    });
    client
      .connect()
      .then(() => client.query(`LISTEN ${HINT_CHANNEL}`))
      .then(() => {
        if (stopped) return;
        probes = setInterval(probe, PROBE_EVERY_MS);
        probe();
      }, fail);
  });
}
