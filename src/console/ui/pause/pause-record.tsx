import type { AuditedCall, AuditedPause } from 'runfeed/client';
import { isNews } from '../model/fate.js';
import { deciders } from '../model/quorum.js';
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
  const [fate, item] = [review.answer.fate.value, review.item.value];
  const isMine = answered_by === me.subject;
  const wasOvertaken =
    fate.state === 'unsent' &&
    item !== undefined &&
    !item.pause.has_answered &&
    !(isMine && outcome === 'cancelled');
  const wasSentHere = !['unsent', 'refused', 'too_late'].includes(fate.state);
  const names = deciders(record);
  return (
    <>
      <Notice tone={wasOvertaken || fate.state === 'too_late' ? 'warn' : OUTCOME[outcome].tone}>
        <p>
          <strong>
            {OUTCOME[outcome].label}
            {names.map((name, at) => (
              <>
                {at === 0 ? ' by ' : at < names.length - 1 ? ', ' : ' and '}
                {wasSentHere && name === me.subject ? 'you' : <Text>{name}</Text>}
              </>
            ))}
          </strong>{' '}
          {answered_at && <Ago time={answered_at} />}.
          {wasOvertaken && ' That happened while you had it open; nothing was sent from here.'}
        </p>
      </Notice>
      {isNews(fate) && <FateNotice answer={review.answer} />}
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
      <Value title="Answer" value={record.value ?? record.text ?? undefined} />
    </>
  );
}

function Verdict({ call: { approved } }: { call: AuditedCall }) {
  return approved === undefined ? null : <Badge {...OUTCOME[approved ? 'approved' : 'rejected']} />;
}
