import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { AccessRecheck, type Rechecked } from '../access/access-recheck.js';
import type { Caller } from '../access/caller.js';
import { accessChanged } from '../access/refusals.js';
import { Quota } from '../concurrency/quota.js';
import { RateLimitedError, UnavailableError } from '../domain/errors.js';
import { tenantFilter } from '../domain/tenant-scope.js';
import { toProblem } from '../http/problem.js';
import { whenOver } from '../http/when-over.js';
import { CSV_CUT_SHORT } from './rules/audit-csv.js';

/** Each holds one page of the trail. */
const AT_ONCE = { total: 16, perTenant: 2 };
/** How long a reader may take over one chunk, and over the last row of a file that is cut short. */
const TAKE_WITHIN_MS = { chunk: 30_000, lastRow: 1_000 };

const HEADERS = {
  'Content-Type': 'text/csv; charset=utf-8',
  'Content-Disposition': 'attachment; filename="runfeed-audit.csv"',
  'Cache-Control': 'no-store',
  'X-Content-Type-Options': 'nosniff',
  'X-Accel-Buffering': 'no',
};

/** Sends exports, each for as long as its client is there, reads on, and has the access that it began with. */
@Injectable()
export class CsvDownloads implements OnModuleDestroy {
  private readonly slots = new Quota(AT_ONCE);
  private readonly shutdown = new AbortController();

  constructor(private readonly recheck: AccessRecheck) {}

  async send(
    caller: Caller,
    response: ServerResponse,
    open: (signal: AbortSignal) => Promise<AsyncIterable<string>>,
  ): Promise<void> {
    const stop = new AbortController();
    const signal = AbortSignal.any([stop.signal, this.shutdown.signal]);
    const tenant = tenantFilter(caller.tenant);
    if (!this.slots.take(tenant)) {
      throw new RateLimitedError(
        `Exports are limited to ${AT_ONCE.perTenant} at once for a tenant, and ${AT_ONCE.total} in all. Try again when one has ended.`,
      );
    }
    const access = sameAccess(caller, (refusal) => stop.abort(refusal));
    this.recheck.add(access);
    whenOver(response, () => stop.abort(new UnavailableError('The client has left.')));
    try {
      await write(await open(signal), response, signal);
    } catch (thrown) {
      const error: unknown = signal.aborted ? signal.reason : thrown;
      if (!response.headersSent) throw error;
      // For the request log.
      if (!response.destroyed) toProblem(error, response);
      cutShort(response);
    } finally {
      this.recheck.remove(access);
      this.slots.give(tenant);
    }
  }

  onModuleDestroy(): void {
    this.shutdown.abort(new UnavailableError());
  }
}

/** A file must be what one set of rights shows, from its first row to its last. */
function sameAccess(caller: Caller, lost: Rechecked['lost']): Rechecked {
  const { scopes } = caller.principal;
  return {
    lost,
    async confirm() {
      await caller.confirm({ sameReach: true });
      if (!scopes.every((scope) => caller.principal.scopes.includes(scope))) throw accessChanged();
    },
  };
}

async function write(
  chunks: AsyncIterable<string>,
  response: ServerResponse,
  signal: AbortSignal,
): Promise<void> {
  response.writeHead(200, HEADERS);
  for await (const chunk of chunks) {
    if (response.req.method === 'HEAD') break;
    if (!response.write(chunk)) await drained(response, signal);
    // A fast socket drains within the tick.
    await nextTurn();
  }
  response.end();
}

async function drained(response: ServerResponse, signal: AbortSignal): Promise<void> {
  const deadline = setTimeout(() => abandon(response), TAKE_WITHIN_MS.chunk);
  await once(response, 'drain', { signal }).finally(() => clearTimeout(deadline));
}

/** The file says so in its last row, and the transfer fails. */
function cutShort(response: ServerResponse): void {
  if (response.destroyed) return;
  const deadline = setTimeout(() => abandon(response), TAKE_WITHIN_MS.lastRow).unref();
  response.write(CSV_CUT_SHORT, () => {
    clearTimeout(deadline);
    abandon(response);
  });
}

/** HTTP/1.0, which nginx speaks by default, has no last chunk to leave out: only a reset tells it that the body is not whole. */
function abandon({ chunkedEncoding, req: { socket } }: ServerResponse): void {
  const isPlainTcp = socket.remotePort !== undefined && !('encrypted' in socket);
  if (!chunkedEncoding && isPlainTcp) socket.resetAndDestroy();
  else socket.destroy();
}
