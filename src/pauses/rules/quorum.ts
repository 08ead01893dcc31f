/** How the answers of several people add up to a decision on each call. */
import { InvalidArgumentError } from '../../domain/errors.js';
import type { Actor } from '../../domain/reach.js';
import type { CallAnswer } from '../../wire.js';
import { approversOf, stepsAhead } from './escalation.js';
import {
  barredNames,
  displayName,
  rejectorOf,
  type RunHolders,
  type StoredPause,
  type Vote,
} from './stored-pause.js';

export function withVote(pause: StoredPause, calls: CallAnswer[], actor: Actor, now: string): StoredPause {
  const vote: Vote = {
    answered_by: actor.subject,
    answered_by_name: displayName(actor),
    answered_with_key_id: actor.keyId ?? null,
    key_issued_by: actor.keyIssuer ?? null,
    answered_at: now,
    calls,
    aliases: actor.aliases,
    groups: actor.groups,
  };
  const { votes = [], rejections: earlier } = pause.answer;
  const rejections = calls.map((call, at) => earlier?.[at] ?? (call.approved ? null : call));
  const rejectors = calls.map((call, at) => {
    const by = earlier?.[at] ? rejectorOf(pause, at) : call.approved ? undefined : vote;
    return by ? { answered_by: by.answered_by, answered_by_name: by.answered_by_name } : null;
  });
  return { ...pause, answer: { votes: [...votes, vote], rejections, rejectors } };
}

/** The decision on each call once all are settled: its first rejection, or else the approval that made up the number. */
export function settled({ answer, required_approvals }: StoredPause): CallAnswer[] | undefined {
  const { votes = [], rejections = [] } = answer;
  if (votes.length < required_approvals && rejections.includes(null)) return undefined;
  return votes.at(-1)?.calls.map((call, at) => rejections[at] ?? call);
}

/** Refuses a quorum that is sure to stay unmet. How many people a group has is not known here. */
export function assertQuorumPossible(pause: StoredPause, run: RunHolders): void {
  if (pause.approvers === null) return;
  const entries = [...pause.approvers, ...approversOf(stepsAhead(pause))];
  if (entries.some((entry) => entry.startsWith('group:'))) return;
  const people = new Set(entries.map((entry) => entry.toLowerCase()));
  for (const name of barredNames(pause, run)) people.delete(`user:${name.toLowerCase()}`);
  if (people.size < pause.required_approvals) {
    throw new InvalidArgumentError(
      'approvers names fewer people than required_approvals needs, not counting those who are barred from deciding. Name more, or a group.',
    );
  }
}
