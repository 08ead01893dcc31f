/** What a store call takes besides its tenant scope and its request. */
import { listOf, name, oneOf, uuid } from '../domain/arguments/rules.js';
import { checkedValue } from '../domain/arguments/shape.js';
import type { Actor, Reach } from '../domain/reach.js';
import { AUDIENCES, type Audience } from '../views/audience.js';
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

export interface ClaimOptions extends WriteOptions {
  /** Ends the wait, with nothing claimed. */
  signal?: AbortSignal;
}

const audience = oneOf(AUDIENCES);
const groups = listOf(name);

export function checkedRunId(runId: string): string {
  return checkedValue(uuid, runId, 'run_id');
}

export function checkedAudience(options: ViewOptions | undefined, includePayloads?: boolean): Audience {
  return includePayloads ? 'payloads' : checkedValue(audience, options?.audience ?? 'reader', 'audience');
}

export function checkedActor<Given extends Actor>(options: { actor: Given } | undefined): Given {
  const actor = options?.actor;
  checkedValue(name, actor?.subject, 'actor.subject');
  if (actor?.groups !== undefined && !groups.accepts(actor.groups))
    checkedValue(groups, actor.groups, 'actor.groups');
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
  if (options.idempotencyKey === undefined) return undefined;
  const key = checkedValue(name, options.idempotencyKey, 'Idempotency-Key');
  return {
    keyHash: hashText(JSON.stringify([subject, key, namespace])),
    requestHash: requestHash(),
    tenantWide: namespace !== undefined,
  };
}
