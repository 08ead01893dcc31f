const DAY_S = 86_400;

export const WEBHOOK_LIMITS = {
  /** All-tenant webhooks count as one tenant's. */
  perTenant: 20,
  urlChars: 2_048,
  /** From the start of connecting to the end of the reply. */
  attemptMs: 10_000,
  /** For an application's `runAccess` to answer, and for its `allows` to. */
  judgeMs: 2_000,
  /** A longer reply is cut off. Its status still counts. */
  replyBytes: 64 * 1024,
  attemptsKept: 1_000,
  retryForS: 3 * DAY_S,
  defaultOverlapS: DAY_S,
  overlapS: 30 * DAY_S,
  /** How many may sign at once, while rotations overlap. */
  secrets: 5,
} as const;
