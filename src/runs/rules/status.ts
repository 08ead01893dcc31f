import {
  ClaimLostError,
  CursorAheadError,
  RunFinishedError,
  RunNotRunningError,
} from '../../domain/errors.js';
import {
  PAUSED_STATUSES,
  TERMINAL_STATUSES,
  type PausedStatus,
  type RunStatus,
  type TerminalStatus,
} from '../../wire.js';

export const TERMINAL_EVENT: Record<TerminalStatus, `run.${string}`> = {
  success: 'run.completed',
  error: 'run.error',
  cancelled: 'run.cancelled',
};

export function isPaused(status: RunStatus): status is PausedStatus {
  return PAUSED_STATUSES.some((paused) => paused === status);
}

export function isTerminal(status: RunStatus): status is TerminalStatus {
  return TERMINAL_STATUSES.some((terminal) => terminal === status);
}

export function assertRunning(status: RunStatus): void {
  if (isTerminal(status)) throw new RunFinishedError(undefined, { runStatus: status });
  if (status !== 'running') throw new RunNotRunningError();
}

/** The fence on a worker's writes. A write that names no claim passes. */
export function assertClaimHeld(
  { status, claim_id }: { status: RunStatus; claim_id: string | null },
  claimId: string | undefined,
): void {
  if (claimId !== undefined && claimId !== claim_id)
    throw new ClaimLostError(undefined, { runStatus: status });
}

/** Such a cursor would silently skip the events that are yet to come before it. */
export function assertCursorReached(after: number, status: RunStatus, lastIndex: number): void {
  if (after > lastIndex && !isTerminal(status)) throw new CursorAheadError();
}
