/** What becomes of an attempt. */
import { WEBHOOK_LIMITS } from './limits.js';

export const NOT_ALLOWED =
  'The address is not public. To send to it, add its range to RUNFEED_WEBHOOK_ALLOW (webhookAllow).';

/** Fixed words, because the text of a network error can quote the URL, and a reply can hold anything. */
export const FAILURES = {
  not_allowed: NOT_ALLOWED,
  run_access: `Nothing was sent: the application's rule of access (runAccess) failed for this run, or took over ${WEBHOOK_LIMITS.judgeMs / 1000} s.`,
  dns: "The host's name could not be resolved.",
  connection: 'The connection was refused, or ended before an answer.',
  tls: 'TLS failed. Check that the certificate is valid for the host, and trusted.',
  timeout: `No answer came within ${WEBHOOK_LIMITS.attemptMs / 1000} s.`,
  redirect: 'The receiver redirected, which is not followed. Make a webhook with the final URL.',
  gone: 'The receiver answered 410, which disables the webhook.',
  status: 'The receiver answered with a status other than 2xx.',
} as const;
export type Failure = keyof typeof FAILURES;

export interface Reply {
  status_code: number | null;
  failure: Failure | null;
}

export function replyOf(status_code: number): Reply {
  if (status_code >= 200 && status_code < 300) return { status_code, failure: null };
  if (status_code >= 300 && status_code < 400) return { status_code, failure: 'redirect' };
  return { status_code, failure: status_code === 410 ? 'gone' : 'status' };
}

const HOUR_S = 3_600;
const FIRST_DELAYS_S = [2, 10, 60, 300, 1_800, HOUR_S, 3 * HOUR_S, 6 * HOUR_S];
const LATER_DELAY_S = 12 * HOUR_S;

/** The wait after a failed attempt, counted from 1. Up to a tenth is added, so that what failed together comes back apart. */
export function retryDelayS(attempt: number): number {
  return (FIRST_DELAYS_S[attempt - 1] ?? LATER_DELAY_S) * (1 + Math.random() / 10);
}

export const DELIVERY_OUTCOMES = ['delivered', 'retrying', 'failed'] as const;
export type DeliveryOutcome = (typeof DELIVERY_OUTCOMES)[number];

export function deliveryOutcomeOf(failure: Failure | null, willRetry: boolean): DeliveryOutcome {
  if (failure === null) return 'delivered';
  return willRetry ? 'retrying' : 'failed';
}
