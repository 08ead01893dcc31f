import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Readable } from 'node:stream';
import onHeaders from 'on-headers';
import { defer, EMPTY, fromEvent, ignoreElements, take, type Observable } from 'rxjs';

type NestStream = Readable & { commitHeaders?: () => void };

/**
 * Lets Nest send the headers of an `@Sse` response, and then cuts its stream loose: that cannot share encoded frames
 * between followers, shows no backpressure, and numbers frames that must have no id.
 *
 * Call this before the handler, and its result in the handler. Until then Nest can still answer with an error.
 */
export function prepareTakeOver(response: ServerResponse): () => Promise<void> {
  const piped = new Promise<NestStream>((resolve) => response.once('pipe', resolve));
  const headersSent = whenHeadersGo(response);
  return async () => {
    const nestStream = await piped;
    nestStream.unpipe(response);
    // Nest 11 sends no headers for a stream that ends empty.
    nestStream.once('finish', () => response.headersSent || nestStream.commitHeaders?.());
    await headersSent;
    dropAbortSignal(response.req);
    // A pipelined response gets the socket once those ahead of it are done.
    if (!response.socket) await new Promise((resolve) => response.once('socket', resolve));
  };
}

function whenHeadersGo(response: ServerResponse): Promise<void> {
  return new Promise((resolve) =>
    onHeaders(response, () => {
      // Otherwise a stalled reader could keep the connection past the deadline, once the last bytes are with the kernel.
      response.setHeader('Connection', 'close');
      resolve();
    }),
  );
}

/** Nest leaves a controller on the request. Once aborted, its reason's stack holds all of Nest's stream: 6 KiB a follower. */
function dropAbortSignal(request: IncomingMessage): void {
  for (const key of Object.getOwnPropertySymbols(request))
    if (Reflect.get(request, key) instanceof AbortController) Reflect.set(request, key, undefined);
}

/**
 * The handler's result, which completes at once. Early versions of Nest 11 would end the response at that, so for them it
 * lasts as long as the response. They are the ones that send the headers before they subscribe.
 */
export function nothingForNest(response: ServerResponse): Observable<never> {
  return defer(() =>
    response.headersSent ? fromEvent(response, 'close').pipe(take(1), ignoreElements()) : EMPTY,
  );
}
