import { suggestionIn, withSuggestion } from '../model/drafts.js';
import { Text } from '../parts/text.js';
import { Actions, isSendKey, SendButton, type FormProps } from './fields.js';
import { QuestionForm } from './question-form.js';

export function InputForm({ review, pause }: FormProps) {
  return pause.schema ? (
    <QuestionForm review={review} schema={pause.schema} />
  ) : (
    <TextForm review={review} pause={pause} />
  );
}

function TextForm({ review, pause }: FormProps) {
  const text = review.answer.draft('');
  const { options } = pause;
  const chosen = options && suggestionIn(text.value, options);
  const send = text.value.trim()
    ? () => review.send((client, ...request) => client.sendInput(...request), { text: text.value })
    : undefined;
  return (
    <>
      {options && (
        <div class="options" role="group" aria-label="Suggested answers">
          {options.map((option) => (
            <button
              aria-pressed={option === chosen}
              onClick={() => (text.value = withSuggestion(text.value, option, options))}
            >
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
          onKeyDown={(event) => isSendKey(event) && send?.()}
        />
      </label>
      <Actions review={review}>
        <SendButton review={review} send={send}>
          Send answer
        </SendButton>
      </Actions>
    </>
  );
}
