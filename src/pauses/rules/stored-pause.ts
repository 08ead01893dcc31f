import type { Json } from '../../domain/json.js';
import type { AnswerForm } from '../../domain/pause-kinds.js';
import { actorEntries, namesOf, type Actor } from '../../domain/reach.js';
import { shareAnEntry } from '../../domain/subjects.js';
import type {
  CallAnswer,
  ClaimedCall,
  EscalationStep,
  GivenAnswer,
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

/** One person's answer to an approval that needs several. */
export interface Vote extends Omit<GivenAnswer, 'outcome' | 'decisions' | 'answered_by_name'> {
  answered_by_name?: string;
  calls: CallAnswer[];
  /** Their other names and their groups, kept only while the pause is active. */
  aliases?: readonly string[];
  groups?: readonly string[];
}

export type Rejector = Pick<Vote, 'answered_by' | 'answered_by_name'>;

/** What was answered. Every `calls`, `rejections` and `rejectors` line up with the pause's calls. */
export interface PauseAnswer {
  text?: string;
  value?: Json;
  calls?: CallAnswer[];
  /** Of the person in `answered_by`. */
  answered_by_name?: string;
  /** Of the key in `answered_with_key_id`. */
  key_issued_by?: string;
  votes?: Vote[];
  /** While the pause is active: the first rejection of each call, which outlasts the vote that brought it. */
  rejections?: (CallAnswer | null)[];
  /** Whose each of those is. They are kept once the pause has closed. */
  rejectors?: (Rejector | null)[];
}

/** A whole pause. Readers get a projection of it, never this. */
export interface StoredPause extends PauseTerms, PauseEnding {
  run_id: string;
  sequence_index: number;
  tool_calls: StoredCall[];
  /** Earliest first, with those that have been taken. */
  escalate?: EscalationStep[];
  /** In an approval that asks about some calls again: all those of the first, which its claim still needs. */
  carried?: AnsweredCall[];
  owner_at_pause: string;
  /** Every name of whoever reassigned it. Under `exclude_owner` also of whoever opened it, and owners who have handed the run on since. */
  excluded: string[];
  /** The time of the first step of `escalate` that has not been taken. */
  escalates_at: string | null;
  answer: PauseAnswer;
  /** What the audit trail files a new pause under. One that was read back does not have it. */
  opened_in?: { tenant: string; agent_name: string };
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

export interface RunHolders {
  owner_id: string;
  created_by: string;
  creator_aliases: string[];
}

/** Whether the pause's own rules let the actor answer it, unless they have already. */
export function mayAnswer(actor: Actor, pause: StoredPause, run: RunHolders): boolean {
  if (isAmong(actor, barredNames(pause, run))) return false;
  return pause.approvers === null ? !actor.isGuest : isNamedIn(pause, actor);
}

export function barredNames(
  { exclude_owner, owner_at_pause, excluded }: StoredPause,
  run: RunHolders,
): string[] {
  return exclude_owner
    ? [run.owner_id, run.created_by, ...run.creator_aliases, owner_at_pause, ...excluded]
    : excluded;
}

/** An application's own user may have an empty name, or a null one. */
export const displayName = (actor: Actor | undefined) => (actor?.name ? actor.name : undefined);

export function voterOf({ answered_by: subject, aliases, groups }: Vote): Actor {
  return { subject, aliases, groups };
}

/** Who first rejected a call of an approval that needs several people. */
export function rejectorOf({ answer }: StoredPause, at: number): Rejector | undefined {
  const { rejectors, rejections, calls, votes } = answer;
  if (rejectors) return rejectors[at] ?? undefined;
  // A pause from before `rejectors` has only its votes to tell.
  const decision = (rejections ?? calls)?.[at];
  if (decision?.approved !== false) return undefined;
  return votes?.find(
    (vote) => vote.calls[at]?.approved === false && vote.calls[at].reason === decision.reason,
  );
}

export function hasAnswered(actor: Actor, { answer }: StoredPause): boolean {
  return answer.votes?.some((vote) => isAmong(actor, namesOf(voterOf(vote)))) ?? false;
}

/** Four eyes fail closed: any name of the actor's that is also one of these, in any letter case, is the same person. */
export function isAmong(actor: Actor, names: string[]): boolean {
  if (names.length === 0) return false;
  const own = new Set(namesOf(actor).map((name) => name.toLowerCase()));
  return names.some((name) => own.has(name.toLowerCase()));
}
