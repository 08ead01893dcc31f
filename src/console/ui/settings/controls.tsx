import { useSignal } from '@preact/signals';
import type { ComponentChildren, InputHTMLAttributes } from 'preact';
import { useRef } from 'preact/hooks';
import { Dialog } from '../parts/dialog.js';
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

interface FieldProps<Value> {
  label: string;
  value: Value;
  set: (value: Value) => void;
}

type InputProps = Pick<InputHTMLAttributes, 'required' | 'readOnly' | 'placeholder' | 'inputMode'>;

export function TextField({ label, value, set, ...input }: FieldProps<string> & InputProps) {
  return (
    <label>
      {label}
      <input
        {...input}
        spellcheck={false}
        autocapitalize="off"
        value={value}
        onInput={(event) => set(event.currentTarget.value)}
      />
    </label>
  );
}

export function Menu<Value extends string>({
  label,
  value,
  set,
  choices,
}: FieldProps<Value> & { choices: [string, string][] }) {
  return (
    <label>
      {label}
      <select value={value} onChange={(event) => set(event.currentTarget.value as Value)}>
        {choices.map(([choice, words]) => (
          <option value={choice}>{words}</option>
        ))}
      </select>
    </label>
  );
}

export function Ticks<Name extends string>({
  label,
  value,
  set,
  choices,
}: FieldProps<Name[]> & { choices: [Name, string][] }) {
  const toggle = (name: Name) =>
    set(value.includes(name) ? value.filter((other) => other !== name) : [...value, name]);
  return (
    <fieldset>
      <legend>{label}</legend>
      <div class="ticks">
        {choices.map(([name, meaning]) => (
          <label>
            <input type="checkbox" checked={value.includes(name)} onChange={() => toggle(name)} />
            <span>
              <code>{name}</code> <span class="muted small">{meaning}</span>
            </span>
          </label>
        ))}
      </div>
    </fieldset>
  );
}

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
        <Dialog title={question} onClose={() => (isAsking.value = false)}>
          {children}
          <div class="buttons">
            <button>Keep it</button>
            <button class="danger" onClick={() => void act()}>
              {verb}
            </button>
          </div>
        </Dialog>
      )}
    </>
  );
}
