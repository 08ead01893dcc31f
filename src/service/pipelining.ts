import type { IncomingMessage, ServerResponse } from 'node:http';
import { Quota } from '../concurrency/quota.js';
import { whenOver } from '../http/when-over.js';

/** Node takes up every request that has arrived on a connection, however many answers wait ahead of it. */
const queued = new Quota({ total: 4_000, perTenant: 1_000 });

/** Closes a connection that pipelines more requests than there is room for. */
export function limitPipelining({ socket }: IncomingMessage, response: ServerResponse): void {
  if (response.socket) return;
  if (queued.take(socket)) whenOver(response, () => queued.give(socket));
  else socket.destroy();
}
