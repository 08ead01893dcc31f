import type { ComponentChildren, FunctionComponent } from 'preact';
import type { AuditedPause, InboxItem, PauseKind, PendingPause, Run } from 'runfeed/client';
import type { PauseRef } from '../model/route.js';
import { KIND } from '../model/words.js';
import { Fact } from '../parts/fact.js';
import { focusOn, useKeys, useOwned, useSession } from '../parts/hooks.js';
import { Loading, Notice, Problem } from '../parts/states.js';
import { Ago, Badge, Text, TimeLeft } from '../parts/text.js';
import { Review } from '../state/review.js';
import { ApprovalForm } from './approval-form.js';
import type { FormProps } from './fields.js';
import { InputForm } from './input-form.js';
import { Outcome, PauseRecord } from './pause-record.js';
import { ResumeForm } from './resume-form.js';
import { ToolResultsForm } from './tool-results-form.js';

const FORMS: Record<PauseKind, FunctionComponent<FormProps>> = {
  approval: ApprovalForm,
  input: InputForm,
  client_tool: ToolResultsForm,
  paused: ResumeForm,
};

interface Props {
  target: PauseRef;
  /** What to say about the run, where the screen does not already. */
  heading?: (run: Run) => ComponentChildren;
  /** Where to go from a pause that is over. */
  onward?: (run: Run) => ComponentChildren;
}

/** One pause, from its form to its outcome. Give it the pause's id as its key, so that no draft outlives its pause. */
export function PausePanel({ target, heading, onward }: Props) {
  const session = useSession();
  const review = useOwned((lifetime) => new Review(session, target, lifetime));
  useKeys({ a: () => focusOn('[data-answer=yes]'), r: () => focusOn('[data-answer=no]') });
  const [item, record] = [review.item.value, review.record.value];
  const run = review.run.value ?? item?.run;
  const pause = item?.pause ?? record;
  const problem = <Problem message={review.readProblem.value} retry={() => review.retry()} />;
  if (!run || !pause) return review.readProblem.value ? problem : <Loading>Loading the pause…</Loading>;
  return (
    <section class="pause" aria-label="Pause">
      {heading?.(run)}
      <Terms pause={pause} run={run} isActive={review.isActive.value} />
      {problem}
      {record && <Outcome review={review} record={record} />}
      {record && onward?.(run)}
      <Request pause={pause} />
      {record ? <PauseRecord record={record} /> : item && <Form review={review} item={item} />}
    </section>
  );
}

function Terms({
  pause,
  run,
  isActive,
}: {
  pause: PendingPause | AuditedPause;
  run: Run;
  isActive: boolean;
}) {
  return (
    <dl class="facts">
      <Fact name="Kind">
        <Badge {...KIND[pause.kind]} />
      </Fact>
      <Fact name="Asked">
        <Ago time={pause.created_at} />
      </Fact>
      {isActive && pause.expires_at && (
        <Fact name="Expires">
          <TimeLeft until={pause.expires_at} />
        </Fact>
      )}
      {pause.kind === 'approval' && (
        <Fact name="Who may decide">
          <Text>{pause.approvers?.join(', ') ?? 'Any approver'}</Text>
          {pause.exclude_owner && (
            <>
              , but not the owner (<Text>{run.owner_id}</Text>)
            </>
          )}
        </Fact>
      )}
    </dl>
  );
}

/** The agent's own words. */
function Request({ pause: { question, message, reason } }: { pause: PendingPause | AuditedPause }) {
  return (
    <>
      {[question, message, reason].map(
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

function Form({ review, item: { pause, can_answer } }: { review: Review; item: InboxItem }) {
  const session = useSession();
  const KindForm = FORMS[pause.kind];
  const scope = pause.kind === 'approval' ? 'runs:approve' : 'runs:respond';
  return (
    <>
      {!can_answer && (
        <Notice tone="neutral">
          <p>
            You can read this but not answer it:{' '}
            {session.can(scope)
              ? 'you are not among those who may decide.'
              : `that needs the ${scope} scope.`}
          </p>
        </Notice>
      )}
      <fieldset disabled={!can_answer || !review.isActive.value || review.answer.value !== 'unsent'}>
        <KindForm review={review} pause={pause} />
      </fieldset>
    </>
  );
}
