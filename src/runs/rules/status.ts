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
import type { StoredRun } from '../run.entity.js';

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

/** The fence on a worker's writes. One that names no claim passes only while no worker has been replaced. */
export function assertClaimHeld(
  { status, claim_id, handed_on }: Pick<StoredRun, 'status' | 'claim_id' | 'handed_on'>,
  claimId: string | undefined,
): void {
  if (claimId === undefined && handed_on) {
    throw new ClaimLostError(
      'This run has been released or taken from a lost worker, so a write must send its claim_id in Runfeed-Claim.',
      { runStatus: status },
    );
  }
  if (claimId !== undefined && claimId !== claim_id)
    throw new ClaimLostError(undefined, { runStatus: status });
}

/** Such a cursor would silently skip the events that are yet to come before it. */
export function assertCursorReached(after: number, status: RunStatus, lastIndex: number): void {
  if (after > lastIndex && !isTerminal(status)) throw new CursorAheadError();
}
