import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, request, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';

export interface Seen {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: string;
  at: number;
  closed: Promise<void>;
}

export type Fault =
  /** Answers in the server's place. */
  | { status: number; headers?: Record<string, string>; body?: string }
  /** Passes this many bytes of the body on, and then ends the response, breaks the connection or falls silent. */
  | { afterBytes: number; then: 'end' | 'break' | 'stall' }
  /** Holds the request back until then. */
  | { until: Promise<unknown> }
  /** The server never sees the request. */
  | 'reset'
  /** The server acts on the request, and the client hears only a reset, or nothing. */
  | 'lose_response'
  | 'swallow_response'
  | 'byte_by_byte';

/** Stands between a client and the test's server, under a path prefix, and spoils the requests that `fault` picks. */
export async function startProxy(target: string) {
  const server = createServer(async (incoming, outgoing) => {
    const { method = '', url = '', headers } = incoming;
    if (!url.startsWith('/prefix/')) return void outgoing.writeHead(404).end();
    const body = await buffer(incoming).catch(() => null);
    if (!body) return;
    const closed = new Promise<void>((resolve) => outgoing.on('close', resolve));
    const seen = {
      method,
      path: url.slice('/prefix'.length),
      headers,
      body: body.toString(),
      at: Date.now(),
      closed,
    };
    proxy.seen.push(seen);

    const fault = proxy.fault(seen);
    if (fault === 'reset') return void incoming.socket.resetAndDestroy();
    if (typeof fault === 'object' && 'status' in fault) {
      return void outgoing.writeHead(fault.status, fault.headers).end(fault.body);
    }
    if (typeof fault === 'object' && 'until' in fault) await fault.until;
    const upstream = request(target + seen.path, { method, headers, agent: false }, (response) => {
      if (fault === 'swallow_response') return void response.resume();
      if (fault === 'lose_response') return void incoming.socket.resetAndDestroy();
      outgoing.writeHead(response.statusCode!, response.headers).flushHeaders();
      relay(response, outgoing, fault).catch(() => outgoing.destroy());
    });
    outgoing.on('close', () => upstream.destroy());
    upstream.on('error', () => outgoing.destroy()).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const proxy = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/prefix/`,
    seen: [] as Seen[],
    fault: (() => undefined) as (seen: Seen) => Fault | undefined,
    /** Gives the next requests these faults, one each. */
    inject(...faults: (Fault | undefined)[]) {
      proxy.fault = () => faults.shift();
    },
    breakConnections: () => server.closeAllConnections(),
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
  return proxy;
}

async function relay(response: AsyncIterable<Buffer>, outgoing: ServerResponse, fault?: Fault) {
  const write = (bytes: Uint8Array) => new Promise((resolve) => outgoing.write(bytes, resolve));
  const cut = typeof fault === 'object' && 'afterBytes' in fault ? fault : undefined;
  let left = cut?.afterBytes ?? Infinity;
  for await (const chunk of response) {
    if (fault === 'byte_by_byte')
      for (const byte of chunk) await write(Uint8Array.of(byte)).then(() => nextTurn());
    else await write(chunk.subarray(0, left));
    if ((left -= chunk.length) <= 0) break;
  }
  if (cut?.then === 'break') outgoing.destroy();
  else if (cut?.then !== 'stall') outgoing.end();
}
