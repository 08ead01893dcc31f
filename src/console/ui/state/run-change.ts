import type { Signal } from '@preact/signals';
import type { Run } from 'runfeed/client';
import { isRefusal } from '../model/fate.js';
import type { Session } from './session.js';

interface Change {
  runId: string;
  /** Completes "Your ... was refused". */
  what: string;
  /** Where a failure shows, until `lifetime` aborts. */
  problem: Signal<string | undefined>;
  lifetime: AbortSignal;
}

/** The run as changed, or undefined. It goes on when the person leaves the page, and then reports a failure wherever they are. */
export async function changeRun(
  session: Session,
  { runId, what, problem, lifetime }: Change,
  request: Promise<Run>,
): Promise<Run | undefined> {
  problem.value = undefined;
  try {
    return await request;
  } catch (error) {
    const text = `Your ${what} ${isRefusal(error) ? 'was refused' : 'is unconfirmed'}. ${session.api.explain(error)}`;
    if (lifetime.aborted) session.alert({ text, runId });
    else problem.value = text;
    return undefined;
  }
}
