import { resultOf, type ResultDraft } from '../model/drafts.js';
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

export function ToolResultsForm({ review, pause }: FormProps) {
  const saved = review.answer.draft<Record<number, Partial<ResultDraft>>>({});
  const drafts = pause.pending_tool_calls.map((call, at): ResultDraft => ({
    success: !call.args_hidden,
    result: '',
    error: '',
    ...saved.value[at],
    call,
  }));
  const results = drafts.flatMap((draft) => resultOf(draft).value ?? []);
  const send = () => review.send((client, ...request) => client.sendToolResults(...request), { results });
  return (
    <>
      {drafts.map((draft, at) => (
        <CallResult
          draft={draft}
          change={(change) => (saved.value = { ...saved.value, [at]: { ...saved.value[at], ...change } })}
        />
      ))}
      <Actions review={review}>
        <SendButton review={review} send={results.length === drafts.length ? send : undefined}>
          Send results
        </SendButton>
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
        <Warning>The arguments are hidden, so this call can only be reported as failed.</Warning>
      ) : (
        <Value value={call.params} />
      )}
      {draft.success ? (
        <JsonBox
          label="Result as JSON"
          placeholder="null, if the tool returned nothing"
          isAnswer
          value={draft.result}
          problem={resultOf(draft).problem}
          onInput={(result) => change({ result })}
        />
      ) : (
        <div>
          <ReasonBox
            label="What went wrong"
            isAnswer
            value={draft.error}
            onInput={(error) => change({ error })}
          />
        </div>
      )}
    </CallCard>
  );
}
