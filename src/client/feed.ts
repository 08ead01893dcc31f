import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { parseOwnJson } from '../domain/json.js';
import type { EndReason, FeedEnd } from '../wire.js';
import { connectionFailed, isTransient, type RunfeedError, unexpectedResponse } from './errors.js';
import { retryDelayMs, sleep, Watchdog } from './timing.js';
import type { Transport } from './transport.js';

export type ConnectionState =
  | { status: 'connecting' | 'live' | 'closed' }
  | { status: 'reconnecting'; retryInMs: number; cause: EndReason | RunfeedError };

export interface FeedOptions {
  /** Ends the iteration, without an error. */
  signal?: AbortSignal;
  /** Told of each change: `connecting`, then `live` and `reconnecting` as they happen, and last `closed`. */
  onState?: (state: ConnectionState) => void;
  /** The server's heartbeat interval. Two and a half of these in silence mean a dead connection. Default 15,000. */
  heartbeatMs?: number;
}

interface Feed<Item> {
  path: string;
  query: object;
  cursor: string | undefined;
  /** What a frame stands for; undefined for a kind that this client does not know. */
  decode(frame: EventSourceMessage): Item | undefined;
}

/** The reconnect loop of both feeds. It reads only as fast as its consumer, so a slow one holds no backlog. */
export async function* followFeed<Item>(
  transport: Transport,
  feed: Feed<Item>,
  { signal, onState, heartbeatMs = 15_000 }: FeedOptions,
): AsyncGenerator<Item, void, undefined> {
  const silenceMs = heartbeatMs * 2.5;
  let { cursor } = feed;
  let failures = 0;
  onState?.({ status: 'connecting' });
  try {
    while (!signal?.aborted) {
      const watchdog = new Watchdog(signal);
      let cause: EndReason | RunfeedError | undefined;
      try {
        watchdog.arm(silenceMs);
        const response = await connect(transport, { ...feed, cursor }, watchdog.signal);
        if (response.status === 204) return;
        const read = frameReader(response, watchdog, silenceMs);
        const openedAt = Date.now();
        onState?.({ status: 'live' });
        while (!cause) {
          for (const frame of await read()) {
            if (signal?.aborted) return;
            if (frame.event === 'end') {
              const end = parseOwnJson(frame.data) as unknown as FeedEnd<number | string>;
              cursor = end.cursor?.toString() ?? cursor;
              cause = end.reason;
              break;
            }
            cursor = frame.id ?? cursor;
            if (frame.event !== 'ready') failures = 0;
            const item = feed.decode(frame);
            if (item !== undefined) yield item;
          }
          // Opening proves nothing: a server that accepts and then fails at once must still be backed away from.
          if (cause === 'max_duration' || Date.now() - openedAt > transport.backoff.maxMs) failures = 0;
        }
      } catch (error) {
        if (signal?.aborted) return;
        if (!isTransient(error)) throw error;
        cause = error;
      } finally {
        watchdog.close();
      }
      if (cause === 'terminal') return;
      const retryAfterMs = typeof cause === 'string' ? 0 : cause.retryAfterMs;
      const retryInMs = retryDelayMs(transport.backoff, failures++, retryAfterMs);
      onState?.({ status: 'reconnecting', retryInMs, cause });
      await sleep(retryInMs, signal);
    }
  } finally {
    onState?.({ status: 'closed' });
  }
}

function connect(transport: Transport, { path, query, cursor }: Feed<unknown>, signal: AbortSignal) {
  const headers = { accept: 'text/event-stream', ...(cursor !== undefined && { 'last-event-id': cursor }) };
  return transport.open({ method: 'GET', path, query, headers }, signal);
}

/** Gives a function that reads one chunk and returns the frames that it completed. A stream may stop only after an `end` frame. */
function frameReader(response: Response, watchdog: Watchdog, silenceMs: number) {
  if (!response.body || !response.headers.get('content-type')?.startsWith('text/event-stream')) {
    throw unexpectedResponse(response);
  }
  const reader = (response.body as ReadableStream<Uint8Array>).getReader();
  const decoder = new TextDecoder();
  const frames: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (frame) => frames.push(frame) });

  return async (): Promise<EventSourceMessage[]> => {
    // Armed only while waiting, since the consumer's time is not the server's silence.
    watchdog.arm(silenceMs);
    const chunk = await reader.read().catch((cause: unknown) => {
      throw connectionFailed(cause);
    });
    watchdog.disarm();
    if (chunk.done) throw connectionFailed(new Error('The feed stopped without an end frame.'));
    parser.feed(decoder.decode(chunk.value, { stream: true }));
    return frames.splice(0);
  };
}
