import { useSignal } from '@preact/signals';
import { approvalOf, editOf, type DecisionDraft } from '../model/drafts.js';
import { editableJson } from '../model/invisible.js';
import { Actions, CallCard, Hidden, JsonBox, ReasonBox, Value, YesOrNo, type FormProps } from './fields.js';

export function ApprovalForm({ review, pause }: FormProps) {
  const drafts = useSignal<DecisionDraft[]>(pause.pending_tool_calls.map((call) => ({ call })));
  const reason = useSignal('');
  const isSeveral = drafts.value.length > 1;
  const decided = drafts.value.filter((draft) => draft.approved !== undefined);
  const all = (approved: boolean) => drafts.value.map((draft) => ({ ...draft, approved }));

  function sending(decisions: DecisionDraft[]) {
    const answer = approvalOf(decisions, reason.value);
    return {
      disabled: !answer || !review.canSend.value,
      onClick: () => void review.send((client, runId, aim) => client.decide(runId, { ...aim, ...answer })),
    };
  }

  return (
    <>
      {drafts.value.map((draft, at) => (
        <CallDecision
          draft={draft}
          isOneOfSeveral={isSeveral}
          change={(change) => (drafts.value = drafts.value.with(at, { ...draft, ...change }))}
        />
      ))}
      <Actions review={review}>
        <ReasonBox label="Reason" value={reason.value} onInput={(text) => (reason.value = text)} />
        {decided.length > 0 ? (
          <button class="primary" data-answer="yes" {...sending(drafts.value)}>
            {tally(decided, drafts.value.length)}
          </button>
        ) : (
          <>
            <button class="danger" data-answer="no" {...sending(all(false))}>
              {isSeveral ? 'Reject all' : 'Reject'}
            </button>
            <button class="primary" data-answer="yes" {...sending(all(true))}>
              {isSeveral ? 'Approve all' : 'Approve'}
            </button>
          </>
        )}
      </Actions>
    </>
  );
}

function tally(decided: DecisionDraft[], calls: number): string {
  if (decided.length < calls) return `${calls - decided.length} left to decide`;
  const approved = decided.filter((draft) => draft.approved).length;
  return `Approve ${approved}, reject ${calls - approved}`;
}

interface Props {
  draft: DecisionDraft;
  isOneOfSeveral: boolean;
  change: (change: Partial<DecisionDraft>) => void;
}

function CallDecision({ draft, isOneOfSeveral, change }: Props) {
  const { call, edit, approved, reason = '' } = draft;
  const edited = editOf(draft);
  const controls = (
    <>
      {call.editable && !call.args_hidden && (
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
        <Hidden>
          The arguments are hidden, so this call cannot be approved. Reject it, and the agent can ask again.
        </Hidden>
      ) : (
        <Value title={edit === undefined ? undefined : 'Asked for'} value={call.params} />
      )}
      {edit !== undefined && (
        <JsonBox
          label="Arguments as JSON"
          value={edit}
          problem={edited.problem}
          onInput={(text) => change({ edit: text })}
        />
      )}
      <Value title="What you will approve" value={approved === false ? undefined : edited.value} />
      {approved !== undefined && (
        <div class="field">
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
