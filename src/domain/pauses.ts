import { actorEntries, type Actor, type RunAccess } from './reach.js';
import type {
  CallAnswer,
  PauseKind,
  PauseOutcome,
  PendingPause,
  Scope,
  ToolCall,
  ToolTarget,
} from './wire.js';

export type StoredCall = ToolCall & { target: ToolTarget; editable: boolean };

/** What a pause asks. */
export interface PauseContent {
  tool_calls: StoredCall[];
  question: string | null;
  options: string[] | null;
  reason: string | null;
  message: string | null;
}

/** What a person answered. `calls` lines up with the pause's calls. */
export interface PauseAnswer {
  text?: string;
  calls?: CallAnswer[];
}

/** A whole pause, apart from its checkpoint. Readers get a projection of it, never this. */
export interface StoredPause extends PauseContent {
  pause_id: string;
  run_id: string;
  sequence_index: number;
  kind: PauseKind;
  approvers: string[] | null;
  exclude_owner: boolean;
  owner_at_pause: string;
  created_at: string;
  expires_at: string | null;
  outcome: PauseOutcome | null;
  answered_by: string | null;
  answered_with_key_id: string | null;
  answered_at: string | null;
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
