import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';

interface Props {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
}

/** A modal. Any button in it closes it, which gives the focus back to where it was. */
export function Dialog({ title, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <form method="dialog">
        <h2 id={titleId}>{title}</h2>
        {children}
      </form>
    </dialog>
  );
}

interface ConfirmationProps {
  question: string;
  /** The words on the button that does it. */
  verb: string;
  action: () => unknown;
  onClose: () => void;
  /** What will follow. */
  children: ComponentChildren;
}

/** Asks before what cannot be undone. */
export function Confirmation({ question, verb, action, onClose, children }: ConfirmationProps) {
  return (
    <Dialog title={question} onClose={onClose}>
      {children}
      <div class="buttons">
        <button>Keep it</button>
        <button class="danger" onClick={action}>
          {verb}
        </button>
      </div>
    </Dialog>
  );
}
