import type { Claim } from '../wire.js';
import type { WriteOptions } from './routes.js';
import { isRateLimited, isRunfeedError } from './errors.js';
import { sleep, WAIT_S } from './timing.js';
import { randomId } from './transport.js';

const LAST_LOOK_MS = 2_000;

export type ClaimAttempt = (
  waitS: number,
  options: WriteOptions & { idempotencyKey: string },
) => Promise<Claim | null>;

/**
 * Asks until it wins a claim, through any outage. Null if `signal` aborts first. Every attempt has the same idempotency
 * key, so a claim whose answer was lost is found again rather than left running with no worker.
 * @param goesOn is asked after each answer that there is nothing to claim. If not, that too is null.
 * @param onOutage hears of each failure after which it asks again.
 */
export async function waitForClaim(
  attempt: ClaimAttempt,
  signal?: AbortSignal,
  goesOn = () => true,
  onOutage?: (error: Error) => void,
): Promise<Claim | null> {
  if (signal?.aborted) return null;
  let idempotencyKey = randomId();
  // A request that failed on its way may yet win, so its key is not given up.
  let mayHaveTwin = false as boolean;
  const onRetry = (error: Error) => {
    mayHaveTwin = true;
    onOutage?.(error);
  };
  try {
    for (let refusals = 0; ;) {
      const claim = await attempt(WAIT_S, { idempotencyKey, signal, retryForMs: Infinity, onRetry }).catch(
        (error: unknown) => {
          // It may have won a run that was lost, erased or unshared before the answer got through. A new key tells.
          const mayBeOneRun = isRunfeedError(error, 'run_not_found', 'forbidden') && refusals++ === 0;
          if (!mayBeOneRun && !isRunfeedError(error, 'claim_lost')) throw error;
          idempotencyKey = randomId();
        },
      );
      if (claim || (claim === null && !goesOn() && !mayHaveTwin)) return claim;
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
    // The abandoned attempt may have just won.
    const look = () => attempt(0, { idempotencyKey, retryForMs: 0, timeoutMs: LAST_LOOK_MS });
    return look()
      .catch((refusal: unknown) =>
        isRateLimited(refusal) ? sleep(LAST_LOOK_MS, undefined).then(look) : null,
      )
      .catch(() => null);
  }
}
