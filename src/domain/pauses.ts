import { actorEntries, type Actor, type RunAccess } from './reach.js';
import type {
  CallAnswer,
  PauseEnding,
  PauseKind,
  PauseTerms,
  PendingPause,
  Scope,
  ToolCall,
  ToolTarget,
} from './wire.js';

export type StoredCall = ToolCall & { target: ToolTarget; editable: boolean };

/** The part of a pause that is stored as one JSON text. */
export interface PauseContent extends Pick<PauseTerms, 'question' | 'options' | 'reason' | 'message'> {
  tool_calls: StoredCall[];
}

/** What a person answered. `calls` lines up with the pause's calls. */
export interface PauseAnswer {
  text?: string;
  calls?: CallAnswer[];
}

/** A whole pause, apart from its checkpoint. Readers get a projection of it, never this. */
export interface StoredPause extends PauseTerms, PauseEnding {
  run_id: string;
  sequence_index: number;
  tool_calls: StoredCall[];
  owner_at_pause: string;
  answer: PauseAnswer;
}

/**
 * An application's own say on who may decide an approval, on top of `approvers` and `exclude_owner`. Where a
 * decision edits arguments, it is asked a second time with the edits in place.
 */
export type ApprovalAuthority = (
  actor: Actor,
  run: RunAccess,
  pause: PendingPause,
) => boolean | Promise<boolean>;

export const SCOPE_TO_ANSWER: Record<PauseKind, Scope> = {
  approval: 'runs:approve',
  input: 'runs:respond',
  client_tool: 'runs:respond',
  paused: 'runs:respond',
};

export function isApprover(actor: Actor, pause: StoredPause, currentOwner: string): boolean {
  if (pause.exclude_owner && (actor.subject === pause.owner_at_pause || actor.subject === currentOwner))
    return false;
  return pause.approvers === null || actorEntries(actor).some((entry) => pause.approvers?.includes(entry));
}
