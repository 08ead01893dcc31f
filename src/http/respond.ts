import type { ServerResponse } from 'node:http';
import { Res, UseInterceptors, type NestInterceptor } from '@nestjs/common';
import { tap } from 'rxjs';
import { stringifyJson } from '../domain/json.js';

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
  response
    .writeHead(status, {
      'Content-Type': contentType,
      'Content-Length': Buffer.byteLength(json),
      'Cache-Control': 'no-store',
      'X-Content-Type-Options': 'nosniff',
    })
    .end(json);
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
