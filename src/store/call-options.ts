/** What a store call takes besides its tenant scope and its request. */
import { listOf, name, oneOf, uuid } from '../domain/arguments/rules.js';
import { checkedValue } from '../domain/arguments/shape.js';
import { assertNotGuest, type Actor, type Reach } from '../domain/reach.js';
import { subjectKey } from '../domain/subjects.js';
import { VIEW_LEVELS, type Audience } from '../views/audience.js';
import { hashText, type ReceiptKey } from './writes/receipts.js';

export interface ViewOptions {
  /** `reader` by default, who sees the least. */
  audience?: Audience;
}

export interface ListOptions {
  /** Without it, every run of the tenant scope. */
  reach?: Reach;
}

export interface WriteOptions {
  actor: Actor;
  /** A repeat of the same request with the same key succeeds as the first did, and writes nothing. */
  idempotencyKey?: string;
}

export interface ClaimHolder {
  /** The `claim_id` of the start or the claim. Once that claim is over, the write is `ClaimLostError`. */
  claimId?: string;
}

export interface ClaimOptions extends WriteOptions {
  /** Ends the wait, with nothing claimed. */
  signal?: AbortSignal;
}

const level = oneOf(VIEW_LEVELS);
const names = listOf(name);

export function checkedRunId(runId: string): string {
  return checkedValue(uuid, runId, 'run_id');
}

export function checkedAudience(options: ViewOptions | undefined, includePayloads?: boolean): Audience {
  const audience = options?.audience ?? 'reader';
  if (typeof audience === 'string')
    return includePayloads ? 'payloads' : checkedValue(level, audience, 'audience');
  assertNotGuest({ isGuest: includePayloads });
  return { guest: checkedActor({ actor: audience.guest }) };
}

export function checkedClaimId(options: ClaimHolder | undefined): string | undefined {
  return options?.claimId === undefined ? undefined : checkedValue(uuid, options.claimId, 'claimId');
}

export function checkedIdempotencyKey({ idempotencyKey }: WriteOptions): string | undefined {
  return idempotencyKey === undefined ? undefined : checkedValue(name, idempotencyKey, 'Idempotency-Key');
}

export function checkedActor<Given extends Actor>(options: { actor: Given } | undefined): Given {
  const actor = options?.actor;
  checkedValue(name, actor?.subject, 'actor.subject');
  for (const list of ['groups', 'aliases'] as const) {
    if (actor?.[list] !== undefined && !names.accepts(actor[list]))
      checkedValue(names, actor[list], `actor.${list}`);
  }
  if (actor?.keyId !== undefined) checkedValue(uuid, actor.keyId, 'actor.keyId');
  return actor as Given;
}

/** `namespace` is given for a key that holds across a tenant scope instead of within one run. */
export function receiptKey(
  options: WriteOptions,
  requestHash: () => Buffer,
  namespace?: [tenant: string | null],
): ReceiptKey | undefined {
  const { subject } = checkedActor(options);
  const key = checkedIdempotencyKey(options);
  if (key === undefined) return undefined;
  const hashFor = (spelling: string) => hashText(JSON.stringify([spelling, key, namespace]));
  return {
    keyHash: hashFor(subjectKey(subject)),
    spelledKeyHash: subject === subjectKey(subject) ? undefined : hashFor(subject),
    requestHash: requestHash(),
    tenantWide: namespace !== undefined,
  };
}
