import { isRunfeedError } from 'runfeed/client';
import type { Term } from '../model/words.js';
import { useSession } from '../parts/hooks.js';
import type { Session } from '../state/session.js';

export function Connection() {
  const { label, tone } = describeConnection(useSession());
  return (
    <span class={`connection ${tone}`} role="status" aria-label="Connection">
      {label}
    </span>
  );
}

/** The worse of the two feeds. */
function describeConnection({ feed: { problem, connection }, runConnection }: Session): Term {
  if (problem.value) return { label: 'Offline', tone: 'bad' };
  for (const state of [connection.value, runConnection.value]) {
    // A feed that has used its time is replaced at once, which is no news.
    if (state?.status !== 'reconnecting' || state.cause === 'max_duration') continue;
    return {
      label: isRunfeedError(state.cause, 'feed_full', 'rate_limited') ? 'Server busy' : 'Reconnecting',
      tone: 'warn',
    };
  }
  return connection.value.status === 'connecting'
    ? { label: 'Connecting', tone: 'neutral' }
    : { label: 'Live', tone: 'good' };
}
