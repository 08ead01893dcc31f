/** What one request for statistics may ask. */
export const STATS_LIMITS = {
  /** A year, with room to compare its first month with the same of the next. */
  rangeDays: 400,
  /** About as many bytes as a full page of a list. */
  groups: 10_000,
  /** Runs that are counted one by one. It leaves room within the default statement timeout. */
  countedRuns: 250_000,
  /** Runs that a reach's `allows` is asked about. */
  judgedRuns: 20_000,
  rollups: 1_000_000,
  /** Each is held in memory, for the percentiles. */
  answers: 2_000_000,
} as const;
