import type { AuditedCall, AuditedPause } from 'runfeed/client';
import { OUTCOME } from '../model/words.js';
import { useSession } from '../parts/hooks.js';
import { Notice } from '../parts/states.js';
import { Ago, Badge, Text } from '../parts/text.js';
import type { Review } from '../state/review.js';
import { FateNotice } from './fate-notice.js';
import { CallCard, Value } from './fields.js';

/** How a pause ended, and whether this person's answer had anything to do with it. */
export function Outcome({ review, record }: { review: Review; record: AuditedPause }) {
  const { me } = useSession();
  const { outcome, answered_by, answered_at } = record;
  if (!outcome) return null;
  const fate = review.answer.fate.value;
  const isMine = answered_by === me.subject;
  const wasOvertaken =
    fate.state === 'unsent' && review.item.value !== undefined && !(isMine && outcome === 'cancelled');
  const wasSentHere = isMine && !['unsent', 'refused', 'too_late'].includes(fate.state);
  return (
    <>
      <Notice tone={wasOvertaken || fate.state === 'too_late' ? 'warn' : OUTCOME[outcome].tone}>
        <p>
          <strong>
            {OUTCOME[outcome].label}
            {answered_by !== null && <> by {wasSentHere ? 'you' : <Text>{answered_by}</Text>}</>}
          </strong>{' '}
          {answered_at && <Ago time={answered_at} />}.
          {wasOvertaken && ' That happened while you had it open; nothing was sent from here.'}
        </p>
      </Notice>
      {(fate.state !== 'recorded' || fate.wasInDoubt) && <FateNotice answer={review.answer} />}
    </>
  );
}

/** What was asked and answered, as far as the audit trail shows it to this person. */
export function PauseRecord({ record }: { record: AuditedPause }) {
  return (
    <>
      {record.tool_calls.map((call) => (
        <CallCard call={call} controls={<Verdict call={call} />}>
          <Value
            title={call.edited_params === undefined ? undefined : 'Asked for'}
            value={call.params ?? undefined}
          />
          <Value title="Approved as edited" value={call.edited_params} />
          <Value title="Reason" value={call.reason ?? undefined} />
        </CallCard>
      ))}
    </>
  );
}

function Verdict({ call: { approved } }: { call: AuditedCall }) {
  return approved === undefined ? null : <Badge {...OUTCOME[approved ? 'approved' : 'rejected']} />;
}
