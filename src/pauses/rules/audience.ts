import type { Actor, Principal } from '../../domain/reach.js';
import { isNamedIn, type StoredPause } from './stored-pause.js';

/**
 * How much of a run someone sees. A `reader` gets the allowlist and the pending pause. A `guest` gets that pause
 * without its arguments or words. A `responder` also sees the arguments of a pending client tool, which can hold
 * personal data. `payloads` gets events as stored.
 */
export const VIEW_LEVELS = ['guest', 'reader', 'responder', 'payloads'] as const;
export type ViewLevel = (typeof VIEW_LEVELS)[number];

/** A level, or a guest of the run, who is a `reader` of the pauses that name them. */
export type Audience = ViewLevel | { guest: Actor };

/** The audience of a principal that has not asked for payloads. */
export function audienceOf(principal: Pick<Principal, 'scopes'> & Partial<Actor>): Audience {
  const { scopes, isGuest, subject = '', groups } = principal;
  if (isGuest) return { guest: { subject, groups } };
  return scopes.includes('runs:respond') || scopes.includes('runs:payloads') ? 'responder' : 'reader';
}

export function levelFor(audience: Audience, pause: StoredPause | undefined): ViewLevel {
  if (typeof audience === 'string') return audience;
  return pause && isNamedIn(pause, audience.guest) ? 'reader' : 'guest';
}
