import { useSignal } from '@preact/signals';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { focusOn, useSession } from '../parts/hooks.js';
import { Text } from '../parts/text.js';
import type { Secret } from '../state/settings.js';

const TITLES = { key: 'The new key of', webhook: 'The signing secret for' };

/** No dialog, which a stray Escape would close. The secret is no field, which a browser may remember. */
export function SecretCard({ secret }: { secret: Secret }) {
  const { settings } = useSession();
  const outcome = useSignal('');
  const text = useRef<HTMLElement>(null);
  const copyButton = useRef<HTMLButtonElement>(null);
  const titleId = useId();
  useLayoutEffect(() => copyButton.current?.focus(), []);

  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(secret.value);
      outcome.value = 'Copied.';
    } catch {
      // Pages on plain HTTP have no clipboard.
      if (text.current) getSelection()?.selectAllChildren(text.current);
      outcome.value = 'This page may not copy it. It is selected for you to copy.';
    }
  }

  function done(): void {
    settings.forget(secret);
    focusOn('.settings-heading [aria-current=page]');
  }

  return (
    <section class="secret good" aria-labelledby={titleId}>
      <h2 id={titleId}>
        {TITLES[secret.of]} <Text>{secret.holder}</Text>
      </h2>
      <p>Copy it now. It is shown this once, and is gone when you reload or sign out.</p>
      <code ref={text} translate={false}>
        {secret.value}
      </code>
      <div class="settings-buttons">
        <button class="primary" ref={copyButton} onClick={() => void copy()}>
          Copy
        </button>
        <button onClick={done}>Done</button>
        <span role="status">{outcome.value}</span>
      </div>
    </section>
  );
}
