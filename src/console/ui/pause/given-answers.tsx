import type { AuditedPause, GivenAnswer, PendingPause, PendingToolCall } from 'runfeed/client';
import { nameOf, tallyOf } from '../model/quorum.js';
import { OUTCOME } from '../model/words.js';
import { Icon } from '../parts/icon.js';
import { Badge, Text } from '../parts/text.js';
import { Moment } from '../parts/time.js';

/** Who has said what to an approval that needs several people. Shows nothing for other pauses. */
export function GivenAnswers({ pause }: { pause: PendingPause | AuditedPause }) {
  const tally = tallyOf(pause);
  if (!tally) return null;
  const isOpen = 'pending_tool_calls' in pause;
  const calls = isOpen ? pause.pending_tool_calls : pause.tool_calls;
  // Each answer to come has its row already, so that its arrival hardly moves the form.
  const awaited = isOpen ? pause.required_approvals - pause.answers.length : 0;
  return (
    <div class="card given-answers" role="group" aria-label="Answers">
      <p aria-live="polite" aria-atomic="true">
        <strong>{tally}</strong> people {isOpen ? 'have answered' : 'answered'}
      </p>
      <ol>
        {pause.answers.map((answer) => (
          <Given answer={answer} calls={calls} />
        ))}
        {Array.from({ length: awaited }, () => (
          <li class="muted">
            <Icon name="clock" />
            <p>Waiting for an approver</p>
          </li>
        ))}
      </ol>
    </div>
  );
}

function Given({ answer, calls }: { answer: GivenAnswer; calls: PendingToolCall[] }) {
  const { key_issued_by, answered_at, outcome } = answer;
  return (
    <li class={OUTCOME[outcome].tone}>
      <Icon name={outcome === 'approved' ? 'check' : outcome === 'rejected' ? 'cross' : 'alert'} />
      <div>
        <p>
          <Text>{nameOf(answer)}</Text> <Badge {...OUTCOME[outcome]} />{' '}
          <span class="muted small">
            <Moment time={answered_at} />
            {key_issued_by !== null && (
              <>
                , with a key from <Text>{key_issued_by}</Text>
              </>
            )}
          </span>
        </p>
        <Decisions answer={answer} calls={calls} />
      </div>
    </li>
  );
}

/** One line where every call got the same decision for the same reason, and else one for each call. */
function Decisions({ answer: { decisions }, calls }: { answer: GivenAnswer; calls: PendingToolCall[] }) {
  const [first] = decisions;
  if (decisions.every(({ approved, reason }) => approved === first?.approved && reason === first.reason))
    return first?.reason ? (
      <p class="muted">
        <Text>{first.reason}</Text>
      </p>
    ) : null;
  return (
    <>
      {decisions.map(({ approved, reason }, at) => (
        <p class="muted">
          {approved ? 'Approved' : 'Rejected'}{' '}
          <code>
            <Text>{calls[at]?.name ?? ''}</Text>
          </code>
          {reason && (
            <>
              : <Text>{reason}</Text>
            </>
          )}
        </p>
      ))}
    </>
  );
}
