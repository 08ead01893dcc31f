import { useLayoutEffect, useRef } from 'preact/hooks';
import { dropFocus, focusOn, useKeys } from '../parts/hooks.js';

const SHORTCUT = /^[arjko12/?]$/;

/** `a` and `r` move to the form's yes and no. From there only Enter sends: typing must never answer. */
export function useFormShortcuts(): void {
  const reached = useRef<Element | null>(null);

  function moveTo(answer: 'yes' | 'no'): void {
    // With nowhere to go, Enter must not press whatever had the focus before.
    dropFocus();
    focusOn(`[data-answer=${answer}]`);
    reached.current = document.activeElement;
  }

  useKeys({ a: () => moveTo('yes'), r: () => moveTo('no') });
  useLayoutEffect(() => {
    function onKeyDown(event: KeyboardEvent): void {
      const { key, target, repeat, ctrlKey, metaKey } = event;
      if (!(target instanceof HTMLButtonElement) || target !== reached.current || ctrlKey || metaKey) return;
      if (key === 'Enter' && repeat) event.preventDefault();
      if (key === 'Tab') reached.current = null;
      if (key.length > 1 || SHORTCUT.test(key)) return;
      // The person is writing a reason, in which a space would press the button and an `a` would change it.
      dropFocus();
      focusOn('.actions .reason');
    }
    document.addEventListener('keydown', onKeyDown);
    return () => document.removeEventListener('keydown', onKeyDown);
  }, []);
}
