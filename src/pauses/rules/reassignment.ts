import { namesOf, type Actor } from '../../domain/reach.js';
import { entryKey } from '../../domain/subjects.js';
import { withEvent, withRun, type Snapshot } from '../../runs/rules/snapshot.js';
import type { ApproversRequest } from '../../wire.js';
import { guestsWith, stepsAhead } from './escalation.js';
import { catchUp, expectedPause } from './pause-transitions.js';
import { assertQuorumPossible } from './quorum.js';
import { isAmong, isNamedIn, voterOf, type StoredPause, type Vote } from './stored-pause.js';

/** Whoever chooses the approvers is not one of them, so an answer that they gave earlier goes too. */
export function reassign(given: Snapshot, request: ApproversRequest, actor: Actor): Snapshot {
  const snapshot = catchUp(given);
  const pause = expectedPause(snapshot, request.expected_pause_id, 'approval');
  const approvers = [...request.approvers];
  const counts = (vote: Vote) =>
    isNamedIn({ approvers }, voterOf(vote)) && !isAmong(voterOf(vote), namesOf(actor));
  const { votes } = pause.answer;
  const reassigned: StoredPause = {
    ...pause,
    approvers,
    excluded: [...new Set([...pause.excluded, ...namesOf(actor)])],
    answer: { ...pause.answer, votes: votes?.filter(counts) },
  };
  assertQuorumPossible(reassigned, snapshot.run);

  const former = new Set(pause.approvers?.map(entryKey));
  const others = snapshot.run.guests.filter((guest) => !former.has(guest));
  const guests = guestsWith(others, approvers, stepsAhead(pause));
  return withEvent(withRun({ ...snapshot, pause: reassigned }, { guests }), 'run.reassigned', {
    pause_id: pause.pause_id,
    approvers,
    reassigned_by: actor.subject,
    dropped_answers: votes?.filter((vote) => !counts(vote)).map((vote) => vote.answered_by) ?? [],
  });
}
