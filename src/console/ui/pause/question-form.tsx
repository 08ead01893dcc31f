import { useSignal } from '@preact/signals';
import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import type { JsonObject } from 'runfeed/client';
import { fieldsOf, presetFilling, valueOf, type Filling } from '../model/question.js';
import type { Review } from '../state/review.js';
import { Actions, isSendKey, SendButton } from './fields.js';
import { focusOnProblem, useMisfit } from './misfit-focus.js';
import { QuestionField } from './question-field.js';

/** A question that has a schema. Only what cannot be sent at all is caught here; Runfeed judges the rest. */
export function QuestionForm({ review, schema }: { review: Review; schema: JsonObject }) {
  const fields = useMemo(() => fieldsOf(schema), [schema]);
  const saved = review.answer.draft<Filling[]>(fields.map(presetFilling));
  const misfit = useMisfit(review.answer);
  // As of the last attempt to send, so that nobody is corrected while they type.
  const problems = useSignal<(string | undefined)[]>([]);
  const attempts = useSignal(0);
  const form = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (attempts.value > 0) focusOnProblem();
  }, [attempts.value]);

  function send(): void {
    const read = fields.map((field, at) => {
      // A date that is half filled in reads as empty, and would be left out unnoticed.
      const isPartial = form.current?.children[at]?.querySelector('input')?.validity.badInput;
      const parsed = isPartial ? { problem: 'is incomplete.' } : valueOf(field, saved.value[at] ?? '');
      return { name: field.name, ...parsed };
    });
    problems.value = read.map(({ problem }) => problem);
    if (problems.value.some(Boolean)) {
      attempts.value++;
      return;
    }
    const value = Object.fromEntries(read.map((field) => [field.name, field.value]));
    review.send((client, ...request) => client.sendInput(...request), { value });
  }

  return (
    <>
      <div class="question" ref={form} onKeyDown={(event) => isSendKey(event) && send()}>
        {fields.map((field, at) => {
          const fault = misfit?.steps[0] === field.name ? misfit.fault : undefined;
          function change(filling: Filling): void {
            saved.value = saved.value.with(at, filling);
            if (problems.value[at]) problems.value = problems.value.with(at, undefined);
            if (fault) review.answer.misfit.value = undefined;
          }
          return (
            <QuestionField
              field={field}
              filling={saved.value[at] ?? ''}
              problem={problems.value[at] ?? fault}
              onChange={change}
            />
          );
        })}
      </div>
      <Actions review={review}>
        <SendButton review={review} shortcut={fields.length === 0 ? 'yes' : undefined} send={send}>
          Send answer
        </SendButton>
      </Actions>
    </>
  );
}
