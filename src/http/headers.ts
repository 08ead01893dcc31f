import type { Request } from 'express';
import { LIMITS } from '../domain/limits.js';
import { checkedId, checkedName } from '../validation/check.js';
import type { ErrorCode } from '../wire.js';

/** A request header that a route takes. */
export interface Header {
  name: string;
  description: string;
  schema: object;
  check: (text: string, name: string) => unknown;
  /** What sending it can lead to. */
  errors: ErrorCode[];
}

/** Those that a handler can declare with `@Headers`. */
export const HEADERS: Header[] = [
  {
    name: 'Idempotency-Key',
    description: 'Makes a retry safe: it succeeds as the first request did.',
    schema: { type: 'string', minLength: 1, maxLength: LIMITS.nameChars },
    check: checkedName,
    errors: ['idempotency_conflict'],
  },
  {
    name: 'Runfeed-Claim',
    description: 'The `claim_id` of your start or claim. The write is refused once that claim is over.',
    schema: { type: 'string', format: 'uuid' },
    check: checkedId,
    errors: ['claim_lost'],
  },
];

export function checkedHeader(request: Request, { name, check }: Header): unknown {
  const text = request.get(name);
  return text === undefined ? undefined : check(text, name);
}
