import type { IncomingMessage, ServerResponse } from 'node:http';
import { getHeapStatistics } from 'node:v8';
import type { Request, RequestHandler } from 'express';
import getRawBody from 'raw-body';
import { Caller } from '../access/caller.js';
import { loopShare } from '../concurrency/loop-share.js';
import { Quota } from '../concurrency/quota.js';
import { TickBudget } from '../concurrency/tick-budget.js';
import {
  InternalError,
  InvalidArgumentError,
  TooLargeError,
  UnavailableError,
  UnsupportedMediaTypeError,
} from '../domain/errors.js';
import type { Json } from '../domain/json.js';
import { LIMITS, MIB } from '../domain/limits.js';
import { isForBuiltInRoute } from './built-in-route.js';
import { heapFor, parseBody } from './parse-body.js';
import { sendProblem } from './problem.js';
import { whenOver } from './when-over.js';

const JSON_TYPE = /^application\/(?:[\w.-]+\+)?json\s*(?:;\s*charset="?utf-?8"?\s*)?;?$/i;
/** Small bodies are always read, so that a flood of large ones cannot keep an approval out. */
const SMALL_BYTES = 32 * 1024;
/** It counts bytes that have arrived, so a declared length reserves nothing. */
const heldBytes = new Quota({ total: 256 * MIB, perTenant: 64 * MIB });
const { heap_size_limit: heapBytes } = getHeapStatistics();
/** Bodies wait as bytes, outside the heap, until there is room in it for what they become. */
const parsed = new Quota({ total: heapBytes / 3, perTenant: heapBytes / 6 });
const WAIT_FOR_HEAP_MS = 10_000;
const TOO_MANY = 'Too many large requests are under way. Send this one again in a few seconds.';
/** Handling any request takes about as long as parsing this much more. */
const REQUEST_COST_BYTES = 4 * 1024;
const parsing = new TickBudget(64 * 1024);

/** The bodies that `readAhead` has taken from their sockets. */
const readEarly = new WeakMap<IncomingMessage, Buffer>();
/** The requests that `runfeedBody` has read, each with its refusal if it has one. */
const readByMiddleware = new WeakMap<IncomingMessage, Error | undefined>();

/** The request's JSON, with numbers exact. No body counts as `{}`. */
export async function readBody(request: Request, response: ServerResponse): Promise<Json> {
  const { 'content-type': type = '', 'content-encoding': encoding = 'identity' } = request.headers;
  if (declaredLength(request) === 0) return {};
  const early = readEarly.get(request);
  readEarly.delete(request);
  if (!early && request.readableEnded) {
    const refusal = readByMiddleware.get(request);
    if (refusal) throw refusal;
    if (readByMiddleware.has(request)) return request.body as Json;
    throw new InternalError(
      "The application's body parser has read this request, and may have rounded its numbers. Mount runfeedBody() on Runfeed's paths.",
    );
  }
  const bytes = early ?? (await readBytes(request, response));
  if (bytes.length === 0) return {};
  if (!JSON_TYPE.test(type) || encoding !== 'identity') throw new UnsupportedMediaTypeError();
  const tenant = Caller.tenantKeyOf(request);
  if (bytes.length > REQUEST_COST_BYTES) {
    const room = await parsed.takeInTurn(tenant, heapFor(bytes.length), WAIT_FOR_HEAP_MS);
    if (room === undefined) throw new UnavailableError(TOO_MANY);
    whenOver(response, () => parsed.give(tenant, room));
  }
  await parsing.spend(tenant, bytes.length + REQUEST_COST_BYTES);
  if (bytes.length > REQUEST_COST_BYTES) await loopShare.enter(tenant);
  return parseBody(bytes, tenant);
}

function declaredLength({ headers }: Request): number | undefined {
  return headers['transfer-encoding'] ? undefined : Number(headers['content-length'] ?? 0);
}

async function readBytes(request: Request, response: ServerResponse): Promise<Buffer> {
  const length = declaredLength(request);
  try {
    const reading = getRawBody(request, { length, limit: LIMITS.requestBytes });
    return await ((length ?? Infinity) <= SMALL_BYTES
      ? reading
      : Promise.race([reading, overBudget(request, response)]));
  } catch (error) {
    // The rest is discarded, so that a client that is still sending gets to read the answer.
    request.removeAllListeners('data').resume();
    if (error instanceof UnavailableError) throw error;
    throw (error as { status?: number }).status === 413
      ? new TooLargeError()
      : new InvalidArgumentError('The body was cut short.');
  }
}

/** Counts the request's bytes as held until its response is over, and rejects if they are too many. */
function overBudget(request: Request, response: ServerResponse): Promise<never> {
  return new Promise((_, reject) => {
    const tenant = Caller.tenantKeyOf(request);
    let arrived = 0;
    let held = 0;
    const hold = ({ length }: Buffer) => {
      if ((arrived += length) <= SMALL_BYTES) return;
      if (heldBytes.take(tenant, length)) held += length;
      else reject(new UnavailableError(TOO_MANY));
    };
    request.on('data', hold);
    whenOver(response, () => {
      request.off('data', hold);
      heldBytes.give(tenant, held);
    });
  });
}

/** Keeps a body from an application's own parser, and leaves it as bytes until the guards know whose it is. */
export const readAhead: RequestHandler = async (request, response, next) => {
  try {
    if (declaredLength(request) !== 0 && !request.readableEnded)
      readEarly.set(request, await readBytes(request, response));
  } catch (error) {
    sendProblem(response, error);
    return;
  }
  next();
};

/**
 * Express middleware that reads JSON bodies as Runfeed needs them: numbers exact, and up to 8 MiB. Mount it with
 * `app.use(path, runfeedBody())` on every path of your own that passes a body to Runfeed; Nest's own parser then leaves those alone.
 * It answers a malformed body itself, so that none reaches a handler. Built-in routes do that after their guards.
 */
export function runfeedBody(): RequestHandler {
  return async (request, response, next) => {
    try {
      request.body = await readBody(request, response);
      readByMiddleware.set(request, undefined);
    } catch (error) {
      // Nest's parser would take up a body that is still arriving.
      if (!request.readableEnded || !isForBuiltInRoute(request)) {
        sendProblem(response, error);
        return;
      }
      readByMiddleware.set(request, error as Error);
    }
    next();
  };
}
