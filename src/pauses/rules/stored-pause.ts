import type { AnswerForm } from '../../domain/pause-kinds.js';
import { actorEntries, namesOf, type Actor } from '../../domain/reach.js';
import { shareAnEntry } from '../../domain/subjects.js';
import type {
  CallAnswer,
  ClaimedCall,
  PauseEnding,
  PauseTerms,
  Scope,
  ToolCall,
  ToolTarget,
} from '../../wire.js';

export type StoredCall = ToolCall & { target: ToolTarget; editable: boolean };

/** A call with its answer, as a worker gets it. */
export interface AnsweredCall extends Omit<ClaimedCall, 'progress' | 'recorded'> {
  /** The index of the event that opened its pause. */
  since: number;
  /** Its edit as the approver typed it, with no real value. */
  typed_params?: ClaimedCall['edited_params'];
}

/** The part of a pause that is stored as one JSON text. */
export interface PauseContent extends Pick<PauseTerms, 'question' | 'options' | 'reason' | 'message'> {
  tool_calls: StoredCall[];
  /** In an approval that asks about some calls again: all those of the first, which its claim still needs. */
  carried?: AnsweredCall[];
}

/** What a person answered. `calls` lines up with the pause's calls. */
export interface PauseAnswer {
  text?: string;
  calls?: CallAnswer[];
}

/** A whole pause. Readers get a projection of it, never this. */
export interface StoredPause extends PauseTerms, PauseContent, PauseEnding {
  run_id: string;
  sequence_index: number;
  owner_at_pause: string;
  /** Under `exclude_owner`: every name of whoever opened the pause, and owners who have handed the run on since. */
  excluded: string[];
  answer: PauseAnswer;
}

export const SCOPE_TO_ANSWER: Record<AnswerForm, Scope> = {
  approval: 'runs:approve',
  input: 'runs:respond',
  client_tool: 'runs:respond',
  paused: 'runs:respond',
};

export function isNamedIn({ approvers }: Pick<PauseTerms, 'approvers'>, actor: Actor): boolean {
  return approvers !== null && shareAnEntry(actorEntries(actor), approvers);
}

interface RunHolders {
  owner_id: string;
  created_by: string;
  creator_aliases: string[];
}

/** Whether the pause's own rules let the actor answer it. */
export function mayAnswer(actor: Actor, pause: StoredPause, run: RunHolders): boolean {
  if (pause.exclude_owner && isExcluded(actor, pause, run)) return false;
  return pause.approvers === null ? !actor.isGuest : isNamedIn(pause, actor);
}

/** Four eyes fail closed: any name of the actor's that is also one of theirs, in any letter case, is the same person. */
function isExcluded(actor: Actor, pause: StoredPause, run: RunHolders): boolean {
  const names = new Set(namesOf(actor).map((name) => name.toLowerCase()));
  const barred = [
    run.owner_id,
    run.created_by,
    ...run.creator_aliases,
    pause.owner_at_pause,
    ...pause.excluded,
  ];
  return barred.some((name) => names.has(name.toLowerCase()));
}
