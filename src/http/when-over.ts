import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

/** A response whose connection has gone emits nothing when it is ended. */
const LOOK = { everyMs: 100, times: 300 };

/** Calls back once, when the response has been sent or never will be. */
export function whenOver(response: ServerResponse, callback: () => void): void {
  const { socket } = response.req;
  if (socket.destroyed || response.closed) {
    callback();
    return;
  }
  const over = () => {
    response.off('close', over);
    waitingOn.get(socket)?.delete(over);
    callback();
  };
  response.on('close', over);
  // A pipelined response never closes if its connection goes first.
  if (!response.socket) queuedOn(socket).add(over);
}

/** As `whenOver`, but a handler whose client has gone still holds its body, and gets a while to finish. */
export function whenHandled(response: ServerResponse, callback: () => void): void {
  const check = (looksLeft: number) => {
    if (response.writableEnded || looksLeft === 0) callback();
    else setTimeout(check, LOOK.everyMs, looksLeft - 1).unref();
  };
  whenOver(response, () => check(LOOK.times));
}

const waitingOn = new WeakMap<Socket, Set<() => void>>();

function queuedOn(socket: Socket): Set<() => void> {
  const known = waitingOn.get(socket);
  if (known) return known;
  const callbacks = new Set<() => void>();
  waitingOn.set(socket, callbacks);
  socket.once('close', () => callbacks.forEach((over) => over()));
  return callbacks;
}
