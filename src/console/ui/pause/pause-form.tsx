import type { InboxItem, PendingPause } from 'runfeed/client';
import { isGuestOf } from '../model/person.js';
import { useSession } from '../parts/hooks.js';
import { Notice } from '../parts/states.js';
import type { Review } from '../state/review.js';
import { FateNotice } from './fate-notice.js';
import { CallCard, Hidden } from './fields.js';
import { KINDS } from './kinds.js';

/** The form of an open pause, or why this person cannot use it. */
export function PauseForm({ review, item }: { review: Review; item: InboxItem }) {
  const { pause, can_answer } = item;
  const { Form } = KINDS[pause.kind];
  return (
    <>
      {!can_answer && <WhyNot item={item} />}
      {can_answer || hasDetails(pause) ? (
        <fieldset disabled={!review.canEdit.value}>
          <Form review={review} pause={pause} />
        </fieldset>
      ) : (
        <>
          {pause.pending_tool_calls.map((call) => (
            <CallCard call={call}>
              <Hidden>The arguments are hidden.</Hidden>
            </CallCard>
          ))}
          <FateNotice answer={review.answer} />
        </>
      )}
    </>
  );
}

function hasDetails({ question, message, reason, pending_tool_calls }: PendingPause): boolean {
  return (question ?? message ?? reason) !== null || pending_tool_calls.some((call) => !call.args_hidden);
}

function WhyNot({ item: { run, pause } }: { item: InboxItem }) {
  const session = useSession();
  const { scope, hasApprovers } = KINDS[pause.kind];
  const hasScope = session.can(scope);
  // Only a guest is refused a pause that asks for nothing but a scope which they hold.
  const isGuest = (hasScope && !hasApprovers) || (isGuestOf(session.me, run) && !hasDetails(pause));
  const obstacle = hasScope ? 'you are not among those who may decide' : `that needs the ${scope} scope`;
  return (
    <Notice tone="neutral">
      <p>
        {isGuest
          ? 'You are a guest of this run. You can read and decide the approvals that name you, but not its other pauses.'
          : `You cannot answer this: ${obstacle}.`}
      </p>
    </Notice>
  );
}
