import { TERMINAL_STATUSES, type Run, type Usage, type UsageFigure } from 'runfeed/client';
import { msBetween, span } from './format.js';

export function isFinished({ status }: Run): boolean {
  return TERMINAL_STATUSES.some((terminal) => terminal === status);
}

/** The later of two states of a run: a read and the feed can overtake each other. */
export function newer(known: Run | undefined, seen: Run): Run {
  if (!known) return seen;
  // A change of labels makes no event.
  const lead =
    known.last_sequence_index - seen.last_sequence_index || msBetween(seen.updated_at, known.updated_at);
  return lead > 0 ? known : seen;
}

/** From its creation to its end, queues and pauses included. */
export function timeTaken({ created_at, finished_at }: Run): string | undefined {
  return finished_at === null ? undefined : span(msBetween(created_at, finished_at));
}

/**
 * The run's own sum is as of its last change of status, and the timeline's as of the last event loaded, so the larger is
 * the later. Undefined where both hide the figure.
 */
export function latestFigure(figure: UsageFigure, { usage }: Run, counted: Usage): number | undefined {
  const sums = [usage[figure], counted[figure]].filter((sum) => sum !== undefined);
  return sums.length > 0 ? Math.max(...sums) : undefined;
}
