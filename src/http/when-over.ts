import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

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

const waitingOn = new WeakMap<Socket, Set<() => void>>();

function queuedOn(socket: Socket): Set<() => void> {
  const known = waitingOn.get(socket);
  if (known) return known;
  const callbacks = new Set<() => void>();
  waitingOn.set(socket, callbacks);
  socket.once('close', () => callbacks.forEach((over) => over()));
  return callbacks;
}
