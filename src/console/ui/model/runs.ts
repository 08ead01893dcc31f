import { TERMINAL_STATUSES, type Run } from 'runfeed/client';

export function isFinished({ status }: Run): boolean {
  return TERMINAL_STATUSES.some((terminal) => terminal === status);
}

/** The later of two states of a run: a read and the feed can overtake each other. */
export function newer(known: Run | undefined, seen: Run): Run {
  return known && known.last_sequence_index > seen.last_sequence_index ? known : seen;
}
