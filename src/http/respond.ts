import type { ServerResponse } from 'node:http';
import { Res, UseInterceptors, type NestInterceptor } from '@nestjs/common';
import type { Request } from 'express';
import { tap } from 'rxjs';
import { Caller } from '../access/caller.js';
import { Quota } from '../concurrency/quota.js';
import { UnavailableError } from '../domain/errors.js';
import { stringifyJson } from '../domain/json.js';
import { MIB } from '../domain/limits.js';
import { whenOver } from './when-over.js';

/** An answer this small leaves for the kernel at once, unless it waits behind another on its connection. */
const SMALL_BYTES = 32 * 1024;
const UNSENT_MIB = { total: 256, perTenant: 64 };
const unsent = new Quota({ total: UNSENT_MIB.total * MIB, perTenant: UNSENT_MIB.perTenant * MIB });
const SEND_WITHIN_MS = 30_000;

/** Counts an answer until its reader has taken it, and cuts off a reader who does not. Throws if there is no room. */
function holdUntilSent(response: ServerResponse, bytes: number): void {
  const tenant = Caller.tenantKeyOf(response.req as Request);
  if (!unsent.take(tenant, bytes)) {
    throw new UnavailableError(
      `Answers that wait to be read are limited to ${UNSENT_MIB.perTenant} MiB for a tenant. Read or close those, and try again; repeat a write with the same Idempotency-Key.`,
    );
  }
  const deadline = setTimeout(() => response.req.socket.destroy(), SEND_WITHIN_MS);
  whenOver(response, () => {
    clearTimeout(deadline);
    unsent.give(tenant, bytes);
  });
}

/** Sends JSON with its numbers exact, which `response.json` would not. Undefined sends no body. */
export function sendJson(
  response: ServerResponse,
  status: number,
  body: unknown,
  contentType = 'application/json; charset=utf-8',
): void {
  if (body === undefined) {
    response.writeHead(status).end();
    return;
  }
  const json = stringifyJson(body);
  const bytes = Buffer.byteLength(json);
  const mayWait = status < 400 && (bytes > SMALL_BYTES || !response.socket);
  if (mayWait) holdUntilSent(response, bytes);
  response
    .writeHead(status, {
      'Content-Type': contentType,
      'Content-Length': bytes,
      'Cache-Control': 'no-store',
      'X-Content-Type-Options': 'nosniff',
    })
    // Bytes wait outside the heap.
    .end(mayWait ? Buffer.from(json) : json);
}

const sendResult: NestInterceptor = {
  intercept(context, next) {
    const response = context.switchToHttp().getResponse<ServerResponse>();
    return next
      .handle()
      .pipe(tap((result) => sendJson(response, result === undefined ? 204 : response.statusCode, result)));
  },
};

/** Sends a handler's result with `sendJson`, before any interceptor of the application's can change it. */
export function SendsJson(): MethodDecorator {
  return (target, key, descriptor) => {
    UseInterceptors(sendResult)(target, key, descriptor);
    // Nest sends nothing itself for a handler that is given the response.
    Res()(target, key, (descriptor.value as () => unknown).length);
  };
}
