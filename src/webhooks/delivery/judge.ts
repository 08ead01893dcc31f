/** Asking an application's rule of access, which may be slow, throw or never answer. */
import type { Notice, NoticePage } from '../../store/results.js';
import { WEBHOOK_LIMITS } from '../rules/limits.js';

/** Half of the time for which a judgement holds, so that the rest is left for starting the attempts. */
const PAGE_MS = 250;

class RunAccessTimeoutError extends Error {
  override name = 'RunAccessTimeoutError';
}

export async function answerWithin<Answer>(ms: number, answer: Answer | Promise<Answer>): Promise<Answer> {
  // Most rules answer at once, and need no timer.
  if (typeof answer === 'boolean') return answer;
  const late = Promise.withResolvers<never>();
  const timer = setTimeout(() => late.reject(new RunAccessTimeoutError()), ms).unref();
  return Promise.race([answer, late.promise]).finally(() => clearTimeout(timer));
}

export type Judged =
  { verdict: 'allowed'; notice: Notice } | { verdict: 'unknown'; notice: Notice; error: unknown };

export interface JudgedPage {
  /** By position. Those that the rule refused are left out. */
  entries: Map<number, Judged>;
  /** Positions past this one are left for another read. */
  position: number;
}

/** Only the first notice is waited for in full. A later one that is slow ends the page, and so is the first of the next. */
export async function judge(
  { notices, position: end }: NoticePage,
  allows: (notice: Notice) => boolean | Promise<boolean>,
): Promise<JudgedPage> {
  const entries = new Map<number, Judged>();
  const endsAt = performance.now() + PAGE_MS;
  const [first] = notices.keys();
  for (const [position, notice] of notices) {
    const limitMs = position === first ? WEBHOOK_LIMITS.judgeMs : endsAt - performance.now();
    if (limitMs <= 0) return { entries, position: position - 1 };
    try {
      if (await answerWithin(limitMs, allows(notice))) entries.set(position, { verdict: 'allowed', notice });
    } catch (error) {
      if (error instanceof RunAccessTimeoutError && position !== first)
        return { entries, position: position - 1 };
      entries.set(position, { verdict: 'unknown', notice, error });
    }
  }
  return { entries, position: end };
}
