import type { ComponentChildren } from 'preact';
import { useRef } from 'preact/hooks';
import { Problem } from '../parts/states.js';
import type { Creation } from '../state/settings.js';

interface CreatorProps<Draft> {
  creation: Creation<Draft>;
  title: string;
  about: string;
  blank: Draft;
  /** The words on the button that sends it. */
  verb: string;
  fields: (draft: Draft) => ComponentChildren;
}

/** A button, and the form that it opens. */
export function Creator<Draft>({ creation, title, about, blank, verb, fields }: CreatorProps<Draft>) {
  const opener = useRef<HTMLButtonElement>(null);
  const [draft, isSending] = [creation.draft.value, creation.isSending.value];

  function send(event: Event): void {
    event.preventDefault();
    void creation.send();
  }

  function discard(): void {
    creation.close();
    opener.current?.focus();
  }

  return (
    <>
      <div class="settings-about">
        <p class="muted">{about}</p>
        <button
          class={draft ? undefined : 'primary'}
          ref={opener}
          aria-expanded={draft !== undefined}
          onClick={() => (creation.draft.value ??= blank)}
        >
          {title}
        </button>
      </div>
      {draft && (
        <form class="card settings-form" aria-label={title} autocomplete="off" onSubmit={send}>
          {fields(draft)}
          <Problem message={creation.problem.value} />
          <div class="settings-buttons">
            <button class="primary" aria-disabled={isSending}>
              {isSending ? 'Sending…' : verb}
            </button>
            <button type="button" disabled={isSending} onClick={discard}>
              Discard
            </button>
          </div>
        </form>
      )}
    </>
  );
}
