/** What a store call takes besides its tenant scope and its request. */
import { JsonText, parseOwnJson, type Json } from '../domain/json.js';
import { LIMITS } from '../domain/limits.js';
import { assertNotGuest, type Actor, type Principal, type Reach } from '../domain/reach.js';
import { subjectKey } from '../domain/subjects.js';
import { isName } from '../domain/values.js';
import { VIEW_LEVELS, type Audience } from '../pauses/rules/audience.js';
import type { TrailReader } from '../pauses/rules/audit-entries.js';
import type { Onlooker } from '../pauses/rules/pause-views.js';
import { checkedId, checkedName, refusal } from '../validation/check.js';
import { hashText, type ReceiptKey } from './writes/receipts.js';

/** Who is looking at a pause. Without `scopes`, the application has checked those itself. */
export type Viewer = Actor & Partial<Pick<Principal, 'scopes'>>;

export interface ViewOptions {
  /** `reader` by default, who sees the least. */
  audience?: Audience;
}

export interface ListOptions {
  /** Without it, every run of the tenant scope. */
  reach?: Reach;
}

/** Who reads an audit trail. */
export interface TrailOptions extends ViewOptions, Onlooker {}

export interface ExportOptions extends TrailOptions, ListOptions {
  /** Ends the export, which then throws the signal's reason. */
  signal?: AbortSignal;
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

export interface TextOptions {
  /** For the built-in routes: free-form JSON stays JSON text, which only `stringifyJson` can write. */
  asText?: boolean;
}

export interface WaitOptions extends TextOptions {
  /** Ends the wait, with null. */
  signal?: AbortSignal;
}

export interface ClaimOptions extends WriteOptions, WaitOptions {}

export interface ActivityOptions extends ViewOptions {
  /** Who is reading, and which runs they reach. It is read at each call, so a guard's `Caller` stays current. */
  caller: { readonly principal: Viewer; readonly reach?: Reach };
}

/** Positions count every tenant's lifecycle events, from 1. */
export interface ActivityRange {
  after: number;
  /** The head, by default. */
  upTo?: number;
}

/** Free-form JSON that is still text, as the caller asked for it. */
export function forCaller<Value extends Json | undefined>(value: Value, { asText }: TextOptions): Value {
  return value instanceof JsonText && !asText ? (parseOwnJson(value.text) as Value) : value;
}

export function checkedRunId(runId: string): string {
  return checkedId(runId, 'run_id');
}

export function checkedPositions(positions: readonly number[], path: string): readonly number[] {
  if (positions.length > LIMITS.listItems) throw refusal(path, `at most ${LIMITS.listItems} numbers`);
  if (!positions.every((position) => Number.isSafeInteger(position) && position >= 0))
    throw refusal(path, 'whole numbers from 0');
  return positions;
}

export function checkedAudience(options: ViewOptions | undefined, includePayloads?: boolean): Audience {
  const audience = options?.audience ?? 'reader';
  if (typeof audience === 'string') {
    if (!VIEW_LEVELS.includes(audience)) throw refusal('audience', `one of ${VIEW_LEVELS.join(', ')}`);
    return includePayloads ? 'payloads' : audience;
  }
  assertNotGuest({ isGuest: includePayloads });
  return { guest: checkedActor({ actor: audience.guest }) };
}

export function checkedClaimId(options: ClaimHolder | undefined): string | undefined {
  return options?.claimId === undefined ? undefined : checkedId(options.claimId, 'claimId');
}

export function checkedIdempotencyKey({ idempotencyKey }: WriteOptions): string | undefined {
  return idempotencyKey === undefined ? undefined : checkedName(idempotencyKey, 'Idempotency-Key');
}

export function checkedActor<Given extends Actor>(options: { actor: Given } | undefined): Given {
  const actor = options?.actor;
  checkedName(actor?.subject, 'actor.subject');
  for (const list of ['groups', 'aliases'] as const) {
    const names: unknown = actor?.[list] ?? [];
    if (!Array.isArray(names) || names.length > LIMITS.listItems || !names.every(isName))
      throw refusal(`actor.${list}`, `a list of at most ${LIMITS.listItems} names`);
  }
  if (actor?.name) checkedName(actor.name, 'actor.name');
  if (actor?.keyId !== undefined) checkedId(actor.keyId, 'actor.keyId');
  if (actor?.keyIssuer !== undefined) checkedName(actor.keyIssuer, 'actor.keyIssuer');
  return actor as Given;
}

export function checkedTrailReader(
  options: TrailOptions & ListOptions,
  includePayloads?: boolean,
): TrailReader {
  const audience = checkedAudience(options, includePayloads);
  return {
    audience,
    reach: options.reach ?? {},
    actor: options.actor && checkedActor({ actor: options.actor }),
    asApprover: options.asApprover,
    asAuditor: options.asAuditor && typeof audience === 'string',
  };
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

export function checkedReader(options: ActivityOptions): {
  viewer: Viewer;
  reach: Reach;
  audience: Audience;
} {
  const { principal, reach = {} } = (options as Partial<ActivityOptions> | undefined)?.caller ?? {};
  return { viewer: checkedActor({ actor: principal as Viewer }), reach, audience: checkedAudience(options) };
}
