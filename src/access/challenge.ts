import type { IncomingMessage } from 'node:http';
import type { RunfeedError } from '../domain/errors.js';
import { bearerOf } from './bearer-authenticator.js';
import { MissingScopeError } from './refusals.js';

const BEARER = 'Bearer realm="runfeed"';

/** The `WWW-Authenticate` header of RFC 6750, for the refusals that have one. A request with no credential gets no error code. */
export function challengeOf(error: RunfeedError, request: IncomingMessage): string | undefined {
  if (error instanceof MissingScopeError)
    return `${BEARER}, error="insufficient_scope", scope="${error.scopes[0]}"`;
  if (error.code !== 'unauthenticated') return undefined;
  return bearerOf(request) === undefined ? BEARER : `${BEARER}, error="invalid_token"`;
}
