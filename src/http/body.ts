import type { IncomingMessage, ServerResponse } from 'node:http';
import { getHeapStatistics } from 'node:v8';
import type { Request, RequestHandler } from 'express';
import { Caller } from '../access/caller.js';
import { loopShare } from '../concurrency/loop-share.js';
import { Quota } from '../concurrency/quota.js';
import { InternalError, UnavailableError, UnsupportedMediaTypeError } from '../domain/errors.js';
import type { Json } from '../domain/json.js';
import { declaredLength, readBytes, spend, TOO_MANY } from './body-bytes.js';
import { isForBuiltInRoute } from './built-in-route.js';
import { heapFor, parseBody } from './parse-body.js';
import { sendProblem } from './problem.js';
import { whenHandled } from './when-over.js';

const JSON_TYPE = /^application\/(?:[\w.-]+\+)?json\s*(?:;\s*charset="?utf-?8"?\s*)?;?$/i;
const { heap_size_limit: heapBytes } = getHeapStatistics();
/** Bodies wait as bytes, outside the heap, until there is room in it for what they become. */
const parsed = new Quota({ total: heapBytes / 3, perTenant: heapBytes / 6 });
const WAIT_FOR_HEAP_MS = 10_000;
/** Handling any request takes about as long as parsing this much more. */
const REQUEST_COST_BYTES = 4 * 1024;
/** A worker's usual requests are smaller, and do not wait for their tenant's heavy work. */
const HEAVY_BYTES = 128 * 1024;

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
    whenHandled(response, () => parsed.give(tenant, room));
  }
  await spend(tenant, bytes.length + REQUEST_COST_BYTES);
  if (bytes.length > HEAVY_BYTES) await loopShare.enter(tenant);
  return parseBody(bytes, tenant);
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
