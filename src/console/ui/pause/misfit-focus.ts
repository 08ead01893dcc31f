import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Misfit } from '../model/misfit.js';
import type { Answer } from '../state/answer.js';

/** The field's problem is its description, so a screen reader says it on arrival. */
export function focusOnProblem(): void {
  const field = document.querySelector<HTMLElement>('.pause [aria-invalid=true]');
  (field?.querySelector('input') ?? field)?.focus({ preventScroll: true });
  // In the middle, since the buttons cover the foot of a long form.
  field?.scrollIntoView({ block: 'center' });
}

/** The field that Runfeed refused the answer for. It gets the focus if that happens while the form is open. */
export function useMisfit(answer: Answer): Misfit | undefined {
  const misfit = answer.misfit.value;
  const atOpening = useRef(misfit);
  useLayoutEffect(() => {
    if (misfit && misfit !== atOpening.current) focusOnProblem();
  }, [misfit]);
  return misfit;
}
