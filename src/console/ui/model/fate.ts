import { isRunfeedError } from 'runfeed/client';
import type { Tone } from './words.js';

/** What is known of a person's answer to one pause. */
export type Fate =
  | { state: 'unsent' | 'sending' | 'too_late' }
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
    case 'refused':
      return { tone: 'bad', text: `Your answer was not recorded. ${fate.problem}` };
    case 'unconfirmed':
      return { tone: 'bad', text: `Your answer is unconfirmed: it may have been recorded. ${fate.problem}` };
  }
}

/** Whether the request is known to have changed nothing. After a lost reply or a 5xx, it may have. */
export function isRefusal(error: unknown): boolean {
  if (!isRunfeedError(error)) return false;
  const { code, status = 0 } = error;
  return code === 'unauthenticated' || (status >= 400 && status < 500 && status !== 408 && status !== 429);
}
