import { useLayoutEffect, useRef } from 'preact/hooks';
import { dropFocus, focusOn, useKeys } from '../parts/hooks.js';

/** What stays a shortcut on a button that the keyboard has led to. */
const SHORTCUT = /^[arjk]$/;

/**
 * `a` and `r` move to the form's yes and no, and Enter moves there from a line of text. From there only Enter sends:
 * typing must never answer.
 */
export function useFormShortcuts(): void {
  const reached = useRef<Element | null>(null);
  /** The button that Enter in the reason leads back to. */
  const meant = useRef<Element | null>(null);

  function moveTo(answer: 'yes' | 'no'): void {
    const from = document.activeElement === reached.current ? reached.current : null;
    // With nowhere to go, Enter must not press whatever had the focus before.
    dropFocus();
    focusOn(`[data-answer=${answer}]`);
    reached.current = document.activeElement;
    // `r`, and then "already paid", is no wish to approve.
    meant.current = from instanceof HTMLButtonElement ? null : reached.current;
  }

  function leaveField(): void {
    const buttons = [...document.querySelectorAll<HTMLButtonElement>('.pause .actions > button')];
    const next = buttons.length === 1 ? buttons[0] : buttons.find((button) => button === meant.current);
    if (next && !next.disabled) next.focus();
    else focusOn('.pause .actions');
    reached.current = document.activeElement;
  }

  function onReachedButton(event: KeyboardEvent): void {
    const { key, repeat } = event;
    if (key === 'Enter' && repeat) event.preventDefault();
    if (key === 'Tab') reached.current = meant.current = null;
    if (key.length > 1 || SHORTCUT.test(key)) return;
    // The person is writing a reason, in which a space would press the button and an `o` would open the run.
    dropFocus();
    focusOn('.actions .reason');
    if (document.activeElement instanceof HTMLInputElement) event.stopPropagation();
  }

  useKeys({ a: () => moveTo('yes'), r: () => moveTo('no') });
  useLayoutEffect(() => {
    function onKeyDown(event: KeyboardEvent): void {
      const { key, target, ctrlKey, metaKey, isComposing } = event;
      if (ctrlKey || metaKey || isComposing) return;
      if (target instanceof HTMLButtonElement && target === reached.current) onReachedButton(event);
      else if (key === 'Enter' && isLineOfForm(target)) {
        // The same press would otherwise go on to the button.
        event.preventDefault();
        leaveField();
      }
    }
    const unmounted = new AbortController();
    const options = { capture: true, signal: unmounted.signal };
    document.addEventListener('keydown', onKeyDown, options);
    document.addEventListener('pointerdown', () => (meant.current = null), options);
    return () => unmounted.abort();
  }, []);
}

function isLineOfForm(target: EventTarget | null): boolean {
  return target instanceof HTMLInputElement && target.type === 'text' && target.matches('.pause fieldset *');
}
