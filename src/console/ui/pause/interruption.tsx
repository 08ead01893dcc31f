/** A form can close under somebody's hands. The rest of their sentence must not be taken for shortcuts. */
import { useSignal, type Signal } from '@preact/signals';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { TAKES_KEYS, useKeys } from '../parts/hooks.js';
import type { Review } from '../state/review.js';

/** Turns true when the field that has the focus is taken away by anything but the person's own answer. */
export function useInterruption({ canAnswer, isActive, answer }: Review): Signal<boolean> {
  const isInterrupted = useSignal(false);
  useLayoutEffect(() => {
    // A subscriber runs before the page is drawn again, while the field still has the focus.
    const watchFieldsOf = (form: string) => (isUsable: boolean) => {
      const isTyping = document.activeElement?.matches(`${form} :is(${TAKES_KEYS}, [data-answer])`);
      if (!isUsable && isTyping && answer.isEditable) isInterrupted.value = true;
    };
    const stops = [
      canAnswer.subscribe(watchFieldsOf('.pause fieldset')),
      isActive.subscribe(watchFieldsOf('.approvers-form')),
    ];
    return () => stops.forEach((stop) => stop());
  }, []);
  return isInterrupted;
}

/** Takes the field's place, and holds the keys until Escape, Tab or a click. */
export function Interruption({ dismiss }: { dismiss: () => void }) {
  const notice = useRef<HTMLParagraphElement>(null);
  useLayoutEffect(() => notice.current?.focus(), []);
  useKeys({ Escape: dismiss });

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key === 'Escape') dismiss();
    // It would scroll the outcome away.
    if (event.key === ' ') event.preventDefault();
  }

  return (
    <p class="interruption muted" ref={notice} tabIndex={-1} data-takes-keys onKeyDown={onKeyDown}>
      The form closed while you were typing. Press <kbd>Esc</kbd> to use the shortcut keys again.
    </p>
  );
}
