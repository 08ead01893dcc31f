import type { Range } from './calendar.js';

/** Every time zone of today is a whole number of these from UTC. */
export const QUARTER_S = 900;
/** The blocks of time that have rollups, counted from 1970. Each divides the next, so that any day is about a dozen of them. */
export const SPANS_S = [QUARTER_S, 3_600, 14_400] as const;

export interface Cover {
  /** Runs of blocks of one span, whose rollups are up to date. */
  rolledUp: (Range & { spanS: number })[];
  /** The rest, whose runs are counted one by one. */
  counted: Range[];
}

export const blockAt = (ms: number, spanS: number) => Math.floor(ms / (spanS * 1000)) * spanS * 1000;

/** Covers consecutive periods with the largest blocks that lie within one of them, and hold no stale quarter. */
export function coverOf(periods: readonly Range[], staleQuarters: readonly number[]): Cover {
  const spans = SPANS_S.toReversed().map((spanS) => ({
    spanS,
    stale: new Set(staleQuarters.map((quarter) => blockAt(quarter, spanS))),
  }));
  const cover: Cover = { rolledUp: [], counted: [] };
  for (const period of periods) {
    for (let from = period.from, to; from < period.to; from = to) {
      const spanS = spans.find(
        ({ spanS, stale }) =>
          blockAt(from, spanS) === from && from + spanS * 1000 <= period.to && !stale.has(from),
      )?.spanS;
      to = spanS ? from + spanS * 1000 : Math.min(blockAt(from, QUARTER_S) + QUARTER_S * 1000, period.to);
      const last: (Range & { spanS?: number }) | undefined = (spanS ? cover.rolledUp : cover.counted).at(-1);
      if (last?.to === from && last.spanS === spanS) last.to = to;
      else if (spanS) cover.rolledUp.push({ from, to, spanS });
      else cover.counted.push({ from, to });
    }
  }
  return cover;
}
