import { isRunfeedError } from 'runfeed/client';
import { inPlainWords } from './misfit.js';
import type { Tone } from './words.js';

/** What is known of a person's answer to one pause. */
export type Fate =
  | { state: 'unsent' | 'sending' | 'too_late' }
  /** The approval needs several people, and has this one's answer from elsewhere, or has lost it to a reassignment. */
  | { state: 'already_answered' | 'dropped' }
  /** `wasInDoubt`: the person had been told that it was unconfirmed. */
  | { state: 'recorded'; wasInDoubt: boolean }
  /** The person changed an unconfirmed answer, but the first had arrived. */
  | { state: 'earlier_recorded' }
  | { state: 'refused' | 'unconfirmed'; problem: string };

export function describeFate(fate: Fate): { tone: Tone; text: string } | undefined {
  switch (fate.state) {
    case 'unsent':
      return undefined;
    case 'sending':
      return { tone: 'info', text: 'Sending your answer…' };
    case 'recorded':
      return { tone: 'good', text: 'Your answer was recorded.' };
    case 'earlier_recorded':
      return {
        tone: 'bad',
        text: 'Your earlier answer had arrived, and stands. The later one was not recorded.',
      };
    case 'too_late':
      return { tone: 'warn', text: 'Your answer came too late and was not recorded.' };
    case 'already_answered':
      return {
        tone: 'warn',
        text: 'You had answered already, and that stands. This answer was not recorded.',
      };
    case 'dropped':
      return { tone: 'warn', text: 'Your answer no longer counts, as the approval was reassigned.' };
    case 'refused':
      return { tone: 'bad', text: `Your answer was not recorded. ${inPlainWords(fate.problem)}` };
    case 'unconfirmed':
      return { tone: 'bad', text: `Your answer is unconfirmed: it may have been recorded. ${fate.problem}` };
  }
}

/** An answer that simply went through is no news. */
export function isNews(fate: Fate): boolean {
  return fate.state !== 'recorded' || fate.wasInDoubt;
}

/** Whether the request is known to have changed nothing. After a lost reply or a 5xx, it may have. */
export function isRefusal(error: unknown): boolean {
  if (!isRunfeedError(error)) return false;
  const { code, status = 0 } = error;
  return code === 'unauthenticated' || (status >= 400 && status < 500 && status !== 408 && status !== 429);
}
