/** What the console calls things, and the colour that goes with each. */
import type { FailureReason, PauseOutcome, PauseTerms, PendingPause, Run, RunStatus } from 'runfeed/client';
import { clipped } from './format.js';

export type Tone = 'neutral' | 'info' | 'good' | 'warn' | 'bad' | 'ask';

export interface Term {
  label: string;
  tone: Tone;
}

export const STATUS: Record<RunStatus, Term> = {
  running: { label: 'Running', tone: 'info' },
  waiting_approval: { label: 'Needs approval', tone: 'warn' },
  waiting_human_input: { label: 'Needs input', tone: 'ask' },
  waiting_client_tool: { label: 'Needs a tool result', tone: 'ask' },
  paused: { label: 'Paused', tone: 'neutral' },
  queued: { label: 'Queued', tone: 'info' },
  success: { label: 'Succeeded', tone: 'good' },
  error: { label: 'Failed', tone: 'bad' },
  cancelled: { label: 'Cancelled', tone: 'neutral' },
};

export const OUTCOME: Record<PauseOutcome, Term> = {
  approved: { label: 'Approved', tone: 'good' },
  rejected: { label: 'Rejected', tone: 'bad' },
  mixed: { label: 'Partly approved', tone: 'warn' },
  answered: { label: 'Answered', tone: 'good' },
  expired: { label: 'Expired', tone: 'neutral' },
  cancelled: { label: 'Cancelled', tone: 'neutral' },
};

/** A pause that has no outcome yet. */
export const WAITING: Term = { label: 'Waiting', tone: 'warn' };

export const outcomeTerm = (outcome: PauseOutcome | null | undefined): Term =>
  outcome ? OUTCOME[outcome] : WAITING;

export const FAILURE: Record<FailureReason, string> = {
  worker_lost: 'Its worker went silent',
  not_started: 'No worker took it in time',
};

/** What a run's status leaves unsaid. */
export function statusNote({ status, failure_reason, last_sequence_index }: Run): string | undefined {
  if (failure_reason) return FAILURE[failure_reason];
  if (status !== 'queued') return undefined;
  return last_sequence_index === 0 ? 'No worker has had it yet' : 'Waiting for a worker to continue';
}

/** Whether an approval asks again about calls that may have run already. */
export function isInDoubt({ kind, message }: PauseTerms): boolean {
  return kind === 'approval' && message?.startsWith('In doubt') === true;
}

/** The first of the texts that the agent gave a pause. Null if it gave none, or they are hidden. */
export function firstText({ question, message, reason }: PauseTerms): string | null {
  return question ?? message ?? reason;
}

const SUMMARY_CHARS = 200;

/** What a pause is about, in a line. Empty if it shows no words of its own. */
export function summary(pause: PendingPause): string {
  const tools = pause.pending_tool_calls.map((call) => call.name).join(', ');
  return clipped(tools || (firstText(pause) ?? ''), SUMMARY_CHARS);
}
