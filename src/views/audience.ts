import type { Principal } from '../domain/reach.js';

/**
 * How much a reader sees. A `reader` gets the allowlist. A `responder` also sees the arguments of a pending client
 * tool, which can hold personal data. `payloads` gets events as stored.
 */
export const AUDIENCES = ['reader', 'responder', 'payloads'] as const;
export type Audience = (typeof AUDIENCES)[number];

/** The audience of a principal that has not asked for payloads. */
export function audienceOf({ scopes }: Pick<Principal, 'scopes'>): Audience {
  return scopes.includes('runs:respond') || scopes.includes('runs:payloads') ? 'responder' : 'reader';
}
