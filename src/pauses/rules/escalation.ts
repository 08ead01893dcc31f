/** How time adds to the approvers of an open approval. */
import { InvalidArgumentError } from '../../domain/errors.js';
import { LIMITS } from '../../domain/limits.js';
import { entryKey } from '../../domain/subjects.js';
import { activePause, withEvent, withRun, type Snapshot } from '../../runs/rules/snapshot.js';
import type { EscalationStep } from '../../wire.js';
import type { StoredPause } from './stored-pause.js';

export function timeAfter(start: string, seconds: number | undefined): string | null {
  return seconds === undefined ? null : new Date(Date.parse(start) + seconds * 1000).toISOString();
}

const dueMs = (pause: StoredPause, step: EscalationStep) =>
  Date.parse(pause.created_at) + step.after_s * 1000;

export const approversOf = (steps: EscalationStep[]) => steps.flatMap((step) => step.approvers);

/** The steps that have not been taken, or that had not been when the pause ended. */
export function stepsAhead(pause: StoredPause): EscalationStep[] {
  const { escalate = [], escalates_at, answered_at } = pause;
  if (escalates_at !== null) return escalate.filter((step) => dueMs(pause, step) >= Date.parse(escalates_at));
  return answered_at === null ? [] : escalate.filter((step) => dueMs(pause, step) > Date.parse(answered_at));
}

/** Who joins the approvers at `escalates_at`. */
export function nextEscalation(pause: StoredPause): string[] | null {
  if (pause.escalates_at === null) return null;
  const ahead = stepsAhead(pause);
  return [...new Set(approversOf(ahead.filter((step) => step.after_s === ahead[0]?.after_s)))];
}

/** Keeps room for those who are still to come, because a sweep has nobody to refuse. */
export function guestsWith(guests: string[], approvers: string[], ahead: EscalationStep[] = []): string[] {
  const all = [...new Set([...guests, ...approvers.map(entryKey)])];
  if (new Set([...all, ...approversOf(ahead).map(entryKey)]).size > LIMITS.listItems) {
    throw new InvalidArgumentError(
      `approvers would give the run more than ${LIMITS.listItems} guests. Name groups instead.`,
    );
  }
  return all;
}

/** Takes every step whose time has come, in one event. */
export function escalateIfDue(snapshot: Snapshot): Snapshot {
  const [pause, now] = [activePause(snapshot), snapshot.now.getTime()];
  if (!pause?.escalates_at || Date.parse(pause.escalates_at) > now) return snapshot;
  const ahead = stepsAhead(pause);
  const due = ahead.filter((step) => dueMs(pause, step) <= now);
  const joining = [...new Map(approversOf(due).map((entry) => [entryKey(entry), entry])).values()];
  const named = new Set(pause.approvers?.map(entryKey));
  const escalated = {
    ...pause,
    approvers: [...(pause.approvers ?? []), ...joining.filter((entry) => !named.has(entryKey(entry)))],
    escalates_at: timeAfter(pause.created_at, ahead[due.length]?.after_s),
  };
  const changed = withRun(
    { ...snapshot, pause: escalated },
    { guests: guestsWith(snapshot.run.guests, joining) },
  );
  return withEvent(changed, 'run.escalated', { pause_id: pause.pause_id, approvers: joining });
}
