import { useSignal } from '@preact/signals';
import { Text } from '../parts/text.js';
import { Actions, type FormProps } from './fields.js';

export function InputForm({ review, pause }: FormProps) {
  const text = useSignal('');
  const isReady = text.value.trim() !== '' && review.canSend.value;
  const send = () =>
    void review.send((client, runId, aim) => client.sendInput(runId, { ...aim, text: text.value }));
  return (
    <>
      {pause.options && (
        <div class="options" role="group" aria-label="Suggested answers">
          {pause.options.map((option) => (
            <button aria-pressed={text.value === option} onClick={() => (text.value = option)}>
              <Text>{option}</Text>
            </button>
          ))}
        </div>
      )}
      <label>
        Your answer
        <textarea
          rows={3}
          data-answer="yes"
          value={text.value}
          onInput={(event) => (text.value = event.currentTarget.value)}
          onKeyDown={(event) => {
            if (isReady && event.key === 'Enter' && (event.ctrlKey || event.metaKey)) send();
          }}
        />
      </label>
      <Actions review={review}>
        <button class="primary" disabled={!isReady} onClick={send}>
          Send answer
        </button>
      </Actions>
    </>
  );
}
