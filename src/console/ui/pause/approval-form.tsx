import { approvalOf, editOf, isLockedWhole, type DecisionDraft } from '../model/drafts.js';
import { editableJson } from '../model/invisible.js';
import { describeEditMisfit, type Misfit } from '../model/misfit.js';
import { isInDoubt } from '../model/words.js';
import { Text } from '../parts/text.js';
import {
  Actions,
  CallCard,
  JsonBox,
  ReasonBox,
  SendButton,
  Value,
  Warning,
  YesOrNo,
  type FormProps,
} from './fields.js';
import { useMisfit } from './misfit-focus.js';

interface Draft {
  /** By the call's place. The call itself is not saved. */
  calls: Record<number, Partial<DecisionDraft>>;
  reason: string;
}

export function ApprovalForm({ review, pause }: FormProps) {
  const saved = review.answer.draft<Draft>({ calls: {}, reason: '' });
  const { calls, reason } = saved.value;
  const save = (change: Partial<Draft>) => (saved.value = { ...saved.value, ...change });
  const drafts = pause.pending_tool_calls.map((call, at): DecisionDraft => ({ ...calls[at], call }));
  const isSeveral = drafts.length > 1;
  const having = (approved?: boolean) => drafts.filter((draft) => draft.approved === approved).length;
  const [undecided, rejected] = [having(undefined), having(false)];
  const misfit = useMisfit(review.answer);
  const inDoubt = isInDoubt(pause);
  const withRest = (approved: boolean) => drafts.map((draft) => ({ approved, ...draft }));
  const rest = restInWords(undecided, drafts.length);

  function sender(decisions: DecisionDraft[]) {
    const body = approvalOf(decisions, reason);
    return body && (() => review.send((client, ...request) => client.decide(...request), body));
  }

  return (
    <>
      {drafts.map((draft, at) => (
        <CallDecision
          draft={draft}
          isOneOfSeveral={isSeveral}
          misfit={misfit?.callIndex === at ? misfit : undefined}
          change={(change) => {
            if (misfit?.callIndex === at && 'edit' in change) review.answer.misfit.value = undefined;
            save({ calls: { ...calls, [at]: { ...calls[at], ...change } } });
          }}
        />
      ))}
      <Actions review={review}>
        {/* The buttons stay in view when the warning above has scrolled away. */}
        {inDoubt && <p class="doubt">This may have run already. Approving runs it again.</p>}
        {rejected > 0 && rejected < drafts.length && (
          <p class="muted small">This reason goes with the rejected calls only.</p>
        )}
        <ReasonBox label="Reason" value={reason} onInput={(text) => save({ reason: text })} />
        {undecided === 0 ? (
          <SendButton review={review} shortcut="yes" send={sender(drafts)}>
            {`Approve ${having(true)}, reject ${rejected}`}
          </SendButton>
        ) : (
          <>
            <SendButton review={review} shortcut="no" send={sender(withRest(false))}>
              {`Reject${rest}`}
            </SendButton>
            <SendButton review={review} shortcut="yes" send={sender(withRest(true))}>
              {`Approve${rest}${inDoubt ? ' again' : ''}`}
            </SendButton>
            <p class="key-hint muted small">
              Press <kbd>a</kbd> to approve or <kbd>r</kbd> to reject, and then Enter.
            </p>
          </>
        )}
      </Actions>
    </>
  );
}

/** Completes "Approve" and "Reject", which decide the calls that have no decision of their own. */
function restInWords(undecided: number, calls: number): string {
  if (undecided === calls) return calls > 1 ? ' all' : '';
  return ` the other ${undecided > 1 ? undecided : 'one'}`;
}

interface Props {
  draft: DecisionDraft;
  isOneOfSeveral: boolean;
  misfit: Misfit | undefined;
  change: (change: Partial<DecisionDraft>) => void;
}

function CallDecision({ draft, isOneOfSeveral, misfit, change }: Props) {
  const { call, edit, approved, reason = '' } = draft;
  const edited = editOf(draft);
  const controls = (
    <>
      {call.editable && !call.args_hidden && !isLockedWhole(call) && (
        <button
          class="quiet"
          onClick={() => change({ edit: edit === undefined ? editableJson(call.params) : undefined })}
        >
          {edit === undefined ? 'Edit' : 'Discard edit'}
        </button>
      )}
      {isOneOfSeveral && (
        <YesOrNo
          labels={['Approve', 'Reject']}
          value={approved}
          yesDisabled={call.args_hidden}
          onChange={(value) => change({ approved: value })}
        />
      )}
    </>
  );
  return (
    <CallCard call={call} controls={controls}>
      {call.args_hidden ? (
        <Warning>
          The arguments are hidden, so this call cannot be approved. Reject it, and the agent can ask again.
        </Warning>
      ) : (
        <Value title={edit === undefined ? undefined : 'Asked for'} value={call.params} />
      )}
      {call.rejected && (
        <Warning>Somebody has rejected this call. It will not run, whatever you decide.</Warning>
      )}
      {isLockedWhole(call) && (
        <p class="muted">Locked as a whole: this stands for a real value that only the worker gets.</p>
      )}
      {edit !== undefined && call.locked_fields.length > 0 && (
        <p>
          Locked:{' '}
          <code>
            <Text>{call.locked_fields.join(', ')}</Text>
          </code>
          .{' '}
          <span class="muted">
            The worker gets the real values, so leave these as they are and do not copy them.
          </span>
        </p>
      )}
      {edit !== undefined && (
        <JsonBox
          label="Arguments as JSON"
          value={edit}
          problem={edited.problem ?? (misfit && describeEditMisfit(misfit))}
          onInput={(text) => change({ edit: text })}
        />
      )}
      <Value
        title="What you will approve"
        value={approved === false ? undefined : edited.value}
        misfit={misfit}
      />
      {approved !== undefined && (
        <div>
          <ReasonBox
            label="Reason for this call"
            value={reason}
            onInput={(text) => change({ reason: text })}
          />
        </div>
      )}
    </CallCard>
  );
}
