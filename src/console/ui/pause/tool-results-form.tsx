import { useSignal } from '@preact/signals';
import { resultOf, type ResultDraft } from '../model/drafts.js';
import { Actions, CallCard, Hidden, JsonBox, ReasonBox, Value, YesOrNo, type FormProps } from './fields.js';

export function ToolResultsForm({ review, pause }: FormProps) {
  const drafts = useSignal<ResultDraft[]>(
    pause.pending_tool_calls.map((call) => ({ call, success: !call.args_hidden, result: '', error: '' })),
  );
  const results = drafts.value.flatMap((draft) => resultOf(draft).value ?? []);
  const send = () =>
    void review.send((client, runId, aim) => client.sendToolResults(runId, { ...aim, results }));
  return (
    <>
      {drafts.value.map((draft, at) => (
        <CallResult
          draft={draft}
          change={(change) => (drafts.value = drafts.value.with(at, { ...draft, ...change }))}
        />
      ))}
      <Actions review={review}>
        <button
          class="primary"
          data-answer="yes"
          disabled={results.length < drafts.value.length || !review.canSend.value}
          onClick={send}
        >
          Send results
        </button>
      </Actions>
    </>
  );
}

function CallResult({
  draft,
  change,
}: {
  draft: ResultDraft;
  change: (change: Partial<ResultDraft>) => void;
}) {
  const { call } = draft;
  const controls = (
    <YesOrNo
      labels={['Succeeded', 'Failed']}
      value={draft.success}
      yesDisabled={call.args_hidden}
      onChange={(success) => change({ success })}
    />
  );
  return (
    <CallCard call={call} controls={controls}>
      {call.args_hidden ? (
        <Hidden>The arguments are hidden, so this call can only be reported as failed.</Hidden>
      ) : (
        <Value value={call.params} />
      )}
      {draft.success ? (
        <JsonBox
          label="Result as JSON"
          value={draft.result}
          problem={resultOf(draft).problem}
          onInput={(result) => change({ result })}
        />
      ) : (
        <div class="field">
          <ReasonBox label="What went wrong" value={draft.error} onInput={(error) => change({ error })} />
        </div>
      )}
    </CallCard>
  );
}
