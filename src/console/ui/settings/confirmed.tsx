import { useSignal } from '@preact/signals';
import type { ComponentChildren } from 'preact';
import { Confirmation } from '../parts/dialog.js';

interface ConfirmedProps {
  verb: string;
  question: string;
  action: () => Promise<void>;
  /** What will follow. */
  children: ComponentChildren;
}

/** A button for what cannot be undone. */
export function Confirmed({ verb, question, action, children }: ConfirmedProps) {
  const [isAsking, isSending] = [useSignal(false), useSignal(false)];

  async function act(): Promise<void> {
    isSending.value = true;
    await action();
    isSending.value = false;
  }

  return (
    <>
      <button aria-disabled={isSending.value} onClick={() => (isAsking.value = !isSending.value)}>
        {verb}
      </button>
      {isAsking.value && (
        <Confirmation question={question} verb={verb} action={act} onClose={() => (isAsking.value = false)}>
          {children}
        </Confirmation>
      )}
    </>
  );
}
