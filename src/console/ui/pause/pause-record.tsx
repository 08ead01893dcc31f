import type { AuditedCall, AuditedPause } from 'runfeed/client';
import { isNews } from '../model/fate.js';
import { deciders, nameOfDecider, rejecterOf } from '../model/quorum.js';
import { firstText, OUTCOME, STATUS } from '../model/words.js';
import { useSession } from '../parts/hooks.js';
import { Notice } from '../parts/states.js';
import { Badge, Text } from '../parts/text.js';
import { Moment } from '../parts/time.js';
import type { Review } from '../state/review.js';
import { FateNotice } from './fate-notice.js';
import { CallCard, Value } from './fields.js';
import { InView } from './in-view.js';
import { KINDS } from './kinds.js';

/** How a pause ended, and whether this person's answer had anything to do with it. */
export function Outcome({ review, record }: { review: Review; record: AuditedPause }) {
  const { me } = useSession();
  const { outcome, answered_by, answered_at } = record;
  if (!outcome) return null;
  const [fate, item] = [review.answer.fate.value, review.item.value];
  const isMine = answered_by === me.subject;
  const wasOvertaken =
    fate.state === 'unsent' &&
    item !== undefined &&
    !item.pause.has_answered &&
    !(isMine && outcome === 'cancelled');
  const wasSentHere = !['unsent', 'refused', 'too_late'].includes(fate.state);
  const people = deciders(record);
  return (
    <InView>
      <Notice tone={wasOvertaken || fate.state === 'too_late' ? 'warn' : OUTCOME[outcome].tone}>
        <p>
          <strong>
            {OUTCOME[outcome].label}
            {people.map((subject, at) => (
              <>
                {at === 0 ? ' by ' : at < people.length - 1 ? ', ' : ' and '}
                {wasSentHere && subject === me.subject ? (
                  'you'
                ) : (
                  <Text>{nameOfDecider(record, subject)}</Text>
                )}
              </>
            ))}
          </strong>
          {answered_at && (
            <>
              {' '}
              on <Moment time={answered_at} />
            </>
          )}
          .{wasOvertaken && ' That happened while you had it open; nothing was sent from here.'}
        </p>
      </Notice>
      {isNews(fate) && <FateNotice answer={review.answer} />}
    </InView>
  );
}

/** What was asked and answered, as far as the audit trail shows it to this person. */
export function PauseRecord({ record }: { record: AuditedPause }) {
  const session = useSession();
  // A plain pause may have had no words to withhold.
  const isWithheld = isBare(record) && !(record.kind === 'paused' && session.can('runs:payloads'));
  return (
    <>
      {isWithheld && <p class="muted">{KINDS[record.kind].withheld}</p>}
      {record.tool_calls.map((call) => (
        <CallCard call={call} controls={<Verdict call={call} />}>
          {call.args_hidden && !isWithheld && <p class="muted">The arguments are hidden.</p>}
          <Value
            title={call.edited_params === undefined ? undefined : 'Asked for'}
            value={call.params ?? undefined}
          />
          <Value title="Approved as edited" value={call.edited_params} />
          <Value title="Rejected by" value={rejecterOf(call)} />
          <Value title="Reason" value={call.reason ?? undefined} />
          <Value title="Result" value={call.success ? call.result : undefined} />
          <Value title="Error" value={call.error ?? undefined} />
        </CallCard>
      ))}
      <Value title="Answer" value={record.value ?? record.text ?? undefined} />
    </>
  );
}

/** Whether it says no more than that there was a pause, and which tools it named. */
function isBare(record: AuditedPause): boolean {
  return (
    firstText(record) === null &&
    record.tool_calls.every((call) => call.args_hidden && (call.approved ?? call.success) === undefined)
  );
}

function Verdict({ call: { approved, success } }: { call: AuditedCall }) {
  if (approved !== undefined) return <Badge {...OUTCOME[approved ? 'approved' : 'rejected']} />;
  return success === undefined ? null : <Badge {...STATUS[success ? 'success' : 'error']} />;
}
