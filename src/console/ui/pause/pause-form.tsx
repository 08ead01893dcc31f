import type { InboxItem, PendingPause } from 'runfeed/client';
import { isNews } from '../model/fate.js';
import { isGuestOf } from '../model/person.js';
import { firstText, OUTCOME } from '../model/words.js';
import { useSession } from '../parts/hooks.js';
import { Notice } from '../parts/states.js';
import { Badge } from '../parts/text.js';
import type { Review } from '../state/review.js';
import { FateNotice } from './fate-notice.js';
import { CallCard, Value, Warning, type FormProps } from './fields.js';
import { InView } from './in-view.js';
import { KINDS } from './kinds.js';

/** The form of an open pause, or why this person cannot use it. */
export function PauseForm({ review, item }: { review: Review; item: InboxItem }) {
  const { pause, can_answer } = item;
  const { Form } = KINDS[pause.kind];
  if (pause.has_answered) return <Answered review={review} pause={pause} />;
  return (
    <>
      {!can_answer && (
        <InView>
          <WhyNot item={item} />
        </InView>
      )}
      {can_answer || hasDetails(pause) ? (
        <fieldset disabled={!review.canEdit.value}>
          <Form review={review} pause={pause} />
        </fieldset>
      ) : (
        <>
          {pause.pending_tool_calls.map((call) => (
            <CallCard call={call}>
              <Warning>The arguments are hidden.</Warning>
            </CallCard>
          ))}
          <FateNotice answer={review.answer} />
        </>
      )}
    </>
  );
}

/** An approval that has this person's answer, and waits for others. */
function Answered({ review, pause }: FormProps) {
  const awaited = pause.required_approvals - pause.answers.length;
  return (
    <>
      <InView>
        <Notice tone="good">
          <p>
            <strong>You have answered.</strong> This now waits for{' '}
            {awaited === 1 ? 'one more person' : `${awaited} more people`}.
          </p>
        </Notice>
        {isNews(review.answer.fate.value) && <FateNotice answer={review.answer} />}
      </InView>
      {pause.pending_tool_calls.map((call) => (
        <CallCard call={call} controls={call.rejected && <Badge {...OUTCOME.rejected} />}>
          <Value value={call.params ?? undefined} />
        </CallCard>
      ))}
    </>
  );
}

function hasDetails(pause: PendingPause): boolean {
  return firstText(pause) !== null || pause.pending_tool_calls.some((call) => !call.args_hidden);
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
