import type { ComponentChildren } from 'preact';
import type { AuditedPause, PendingPause, Run } from 'runfeed/client';
import { mayReassign } from '../model/person.js';
import type { PauseRef } from '../model/route.js';
import { isInDoubt } from '../model/words.js';
import { Fact } from '../parts/fact.js';
import { useOwned, useSession } from '../parts/hooks.js';
import { Icon } from '../parts/icon.js';
import { Empty, Loading, Notice, Problem } from '../parts/states.js';
import { Badge, Text } from '../parts/text.js';
import { Ago, TimeLeft, TimeUntil } from '../parts/time.js';
import { Review } from '../state/review.js';
import { FateNotice } from './fate-notice.js';
import { useFormShortcuts } from './form-shortcuts.js';
import { GivenAnswers } from './given-answers.js';
import { Interruption, useInterruption } from './interruption.js';
import { KINDS } from './kinds.js';
import { PauseForm } from './pause-form.js';
import { Outcome, PauseRecord } from './pause-record.js';
import { Reassign } from './reassign.js';

interface Props {
  target: PauseRef;
  /** What to say about the run, where the screen does not already. */
  heading?: (run: Run) => ComponentChildren;
  /** Where to go from a pause that is over. */
  onward?: (run: Run) => ComponentChildren;
}

/** One pause, from its form to its outcome. Give it the pause's id as its key. */
export function PausePanel({ target, heading, onward }: Props) {
  const session = useSession();
  const review = useOwned((lifetime) => new Review(session, target, lifetime));
  useFormShortcuts();
  const isInterrupted = useInterruption(review);
  const interruption = isInterrupted.value && <Interruption dismiss={() => (isInterrupted.value = false)} />;
  const [item, record] = [review.item.value, review.record.value];
  const run = review.run.value ?? item?.run;
  const pause = item?.pause ?? record;
  const problem = <Problem message={review.readProblem.value} retry={() => review.retry()} />;
  if (review.isRemoved.value) {
    return (
      <section class="pause" aria-label="Pause">
        <div role="status">
          <Empty icon="alert" title="This run is gone">
            It was erased, or you no longer have access to it.
          </Empty>
        </div>
        <FateNotice answer={review.answer} />
        {interruption}
      </section>
    );
  }
  if (!run || !pause) {
    return (
      <>
        <FateNotice answer={review.answer} />
        {review.readProblem.value ? problem : <Loading>Loading the pause…</Loading>}
      </>
    );
  }
  const doubt = !record && isInDoubt(pause) ? pause.message : null;
  return (
    <section class="pause" aria-label="Pause">
      {heading?.(run)}
      {doubt && <Doubt message={doubt} />}
      <Terms review={review} pause={record ?? pause} run={run} />
      {problem}
      {interruption}
      {record && <Outcome review={review} record={record} />}
      {record && onward?.(run)}
      <Request texts={[pause.question, doubt ? null : pause.message, pause.reason]} />
      <GivenAnswers pause={record ?? pause} />
      {record ? <PauseRecord record={record} /> : item && <PauseForm review={review} item={item} />}
    </section>
  );
}

function Terms({ review, pause, run }: { review: Review; pause: PendingPause | AuditedPause; run: Run }) {
  const { me } = useSession();
  const active = review.isActive.value ? review.item.value?.pause : undefined;
  const { label, tone, hasApprovers } = KINDS[pause.kind];
  return (
    <dl class="facts">
      <Fact name="Kind">
        <Badge label={label} tone={tone} />
      </Fact>
      <Fact name="Asked">
        <Ago time={pause.created_at} />
      </Fact>
      {active?.expires_at && (
        <Fact name="Expires">
          <TimeLeft until={active.expires_at} />
        </Fact>
      )}
      {hasApprovers && (
        <Fact name="Who may decide">
          <Text>{pause.approvers?.join(', ') ?? 'Any approver'}</Text>
          {pause.exclude_owner && (
            <>
              , but not the owner (<Text>{run.owner_id}</Text>) or whoever started or paused the run
            </>
          )}{' '}
          {active && mayReassign(me) && <Reassign review={review} approvers={pause.approvers} />}
        </Fact>
      )}
      {active?.escalates_at && (
        <Fact name="Escalates">
          <TimeUntil time={active.escalates_at} />, to <Text>{active.escalates_to?.join(', ') ?? ''}</Text>
        </Fact>
      )}
    </dl>
  );
}

/** Runfeed's warning is the first line. What follows it is the message of the first approval. */
function Doubt({ message }: { message: string }) {
  const [warning = '', ...rest] = message.split('\n');
  return (
    <Notice tone="bad">
      <div class="doubt-notice">
        <p class="doubt">
          <Icon name="alert" />
          <Text>{warning}</Text>
        </p>
        <Request texts={[rest.join('\n').trim()]} />
      </div>
    </Notice>
  );
}

/** The agent's own words. */
function Request({ texts }: { texts: (string | null)[] }) {
  return (
    <>
      {texts.map(
        (text) =>
          text && (
            <p class="request">
              <Text>{text}</Text>
            </p>
          ),
      )}
    </>
  );
}
