import type { ServerResponse } from 'node:http';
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
