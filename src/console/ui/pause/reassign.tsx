import { useSignal } from '@preact/signals';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { approversIn } from '../model/quorum.js';
import { focusOn } from '../parts/hooks.js';
import { Problem } from '../parts/states.js';
import type { Review } from '../state/review.js';

interface Props {
  review: Review;
  approvers: string[] | null;
}

export function Reassign({ review, approvers }: Props) {
  const isOpen = useSignal(false);
  const opener = useRef<HTMLButtonElement>(null);

  function close(): void {
    isOpen.value = false;
    review.reassignProblem.value = undefined;
    opener.current?.focus();
  }

  return (
    <>
      <button
        class="small"
        ref={opener}
        aria-expanded={isOpen.value}
        onClick={() => (isOpen.value ? close() : (isOpen.value = true))}
      >
        {isOpen.value ? 'Keep them' : 'Reassign'}
      </button>
      {isOpen.value && <ApproversForm review={review} approvers={approvers} close={close} />}
    </>
  );
}

function ApproversForm({ review, approvers, close }: Props & { close: () => void }) {
  const text = useSignal(approvers?.join('\n') ?? '');
  const problem = useSignal<string>();
  const isSaving = useSignal(false);
  const id = useId();
  useLayoutEffect(() => focusOn('.approvers-form textarea'), []);

  async function save(event: Event): Promise<void> {
    event.preventDefault();
    if (isSaving.value) return;
    const named = approversIn(text.value);
    problem.value = named.problem;
    if (!named.value) return;
    isSaving.value = true;
    if (await review.reassign(named.value)) close();
    isSaving.value = false;
  }

  return (
    <form class="approvers-form" aria-label="Reassign" onSubmit={(event) => void save(event)}>
      <label>
        Approvers, one on each line
        <textarea
          class="code"
          spellcheck={false}
          autocapitalize="off"
          placeholder={'user:dana\ngroup:finance'}
          readOnly={isSaving.value}
          value={text.value}
          aria-invalid={problem.value !== undefined}
          aria-describedby={`${id}-problem ${id}-effect`}
          onInput={(event) => {
            text.value = event.currentTarget.value;
            problem.value = undefined;
          }}
        />
      </label>
      <p class="field-problem" id={`${id}-problem`} aria-live="polite">
        {problem.value}
      </p>
      <p class="muted small" id={`${id}-effect`}>
        Those whom you remove lose their answers. You lose yours too, and can no longer decide this approval.
      </p>
      <Problem message={review.reassignProblem.value} />
      <button class="primary" aria-disabled={isSaving.value}>
        {isSaving.value ? 'Saving…' : 'Save approvers'}
      </button>
    </form>
  );
}
