import type { ComponentChildren } from 'preact';
import type { Tone } from '../model/words.js';
import { Icon, type IconName } from './icon.js';

interface Content {
  children?: ComponentChildren;
}

export function Empty({ icon, title, children }: Content & { icon: IconName; title: string }) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Loading({ children }: Content) {
  return (
    <div class="empty loading" role="status">
      <span class="spinner" />
      <p>{children}</p>
    </div>
  );
}

export function Notice({ tone, children }: Content & { tone: Tone }) {
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      {children}
    </div>
  );
}

/** Shows nothing while there is no message. */
export function Problem({ message, retry }: { message: string | undefined; retry?: () => unknown }) {
  if (!message) return null;
  return (
    <Notice tone="bad">
      <p>{message}</p>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </Notice>
  );
}
