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
  const draft = review.approversDraft;
  const isOpen = draft.value !== null;
  const opener = useRef<HTMLButtonElement>(null);
  // A form that comes back with its draft leaves the focus where it is.
  useLayoutEffect(() => {
    if (isOpen && document.activeElement === opener.current) focusOn('.approvers-form textarea');
  }, [isOpen]);

  function open(): void {
    // Safari gives a button no focus when it is clicked.
    opener.current?.focus();
    draft.value = approvers?.join('\n') ?? '';
  }

  function close(): void {
    draft.value = null;
    review.reassignProblem.value = undefined;
    opener.current?.focus();
  }

  return (
    <>
      <button class="small" ref={opener} aria-expanded={isOpen} onClick={isOpen ? close : open}>
        {isOpen ? 'Keep them' : 'Reassign'}
      </button>
      {isOpen && <ApproversForm review={review} close={close} />}
    </>
  );
}

function ApproversForm({ review, close }: { review: Review; close: () => void }) {
  const text = review.approversDraft;
  const problem = useSignal<string>();
  const isSaving = useSignal(false);
  const id = useId();

  async function save(event: Event): Promise<void> {
    event.preventDefault();
    if (isSaving.value) return;
    const named = approversIn(text.value ?? '');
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
          value={text.value ?? ''}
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
