import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Request } from 'express';
import getRawBody from 'raw-body';
import { Caller } from '../access/caller.js';
import { KeyedLimiter } from '../concurrency/keyed-limiter.js';
import { loopShare } from '../concurrency/loop-share.js';
import { Quota } from '../concurrency/quota.js';
import { TickBudget } from '../concurrency/tick-budget.js';
import { InvalidArgumentError, TooLargeError, UnavailableError } from '../domain/errors.js';
import { LIMITS, MIB } from '../domain/limits.js';
import { whenHandled } from './when-over.js';

/** Small bodies are always read, so that a flood of large ones cannot keep an approval out. */
const SMALL_BYTES = 32 * 1024;
/** It counts bytes that have arrived, so a declared length reserves nothing. */
const heldBytes = new Quota({ total: 256 * MIB, perTenant: 64 * MIB });
export const TOO_MANY = 'Too many large requests are under way. Send this one again in a few seconds.';
const parsing = new TickBudget(64 * 1024);
/** While others are active, a tenant gets this much less into each tick. */
const COST_IN_COMPANY = 4;
/** Waits for a tick with room to handle this many bytes of a tenant's requests. */
export const spend = (tenant: unknown, bytes: number) =>
  parsing.spend(tenant, bytes * (loopShare.hasCompany(tenant) ? COST_IN_COMPANY : 1));

/** A tenant's refused bodies are read to their end one piece of 64 KiB at a time. */
const discarding = new KeyedLimiter(1);
const DISCARD_REST_MS = 2;

export function declaredLength({ headers }: Request): number | undefined {
  return headers['transfer-encoding'] ? undefined : Number(headers['content-length'] ?? 0);
}

/** Reads a body from its socket, within the limits on a request and on a tenant. */
export async function readBytes(request: Request, response: ServerResponse): Promise<Buffer> {
  const length = declaredLength(request);
  try {
    const reading = getRawBody(request, { length, limit: LIMITS.requestBytes });
    return await ((length ?? Infinity) <= SMALL_BYTES
      ? reading
      : Promise.race([reading, overBudget(request, response)]));
  } catch (error) {
    // The rest is discarded, so that a client that is still sending gets to read the answer.
    request.removeAllListeners('data');
    const tenant = Caller.tenantKeyOf(request);
    paceReading(request, () => discarding.run(tenant, () => sleep(DISCARD_REST_MS)));
    if (error instanceof UnavailableError) throw error;
    throw (error as { status?: number }).status === 413
      ? new TooLargeError()
      : new InvalidArgumentError('The body was cut short.');
  }
}

/** Otherwise each connection could bring in 2 MiB in every tick. */
function paceReading(request: Request, rest: (bytes: number) => Promise<void>): void {
  request
    .on('data', ({ length }: Buffer) => {
      request.pause();
      void rest(length).then(() => request.resume());
    })
    .resume();
}

/** Counts the request's bytes as held until it has been handled, and rejects if they are too many. */
function overBudget(request: Request, response: ServerResponse): Promise<never> {
  return new Promise((_, reject) => {
    const tenant = Caller.tenantKeyOf(request);
    let arrived = 0;
    let held = 0;
    const hold = ({ length }: Buffer) => {
      if ((arrived += length) <= SMALL_BYTES) return;
      if (heldBytes.take(tenant, length)) {
        held += length;
        return;
      }
      // At once, or bodies that would fit without this one are refused along with it.
      release();
      reject(new UnavailableError(TOO_MANY));
    };
    const release = () => {
      request.off('data', hold);
      heldBytes.give(tenant, held);
      held = 0;
    };
    request.on('data', hold);
    paceReading(request, (bytes) => spend(tenant, bytes / 4));
    whenHandled(response, release);
  });
}
