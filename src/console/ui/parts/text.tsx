import { reveal } from '../model/invisible.js';
import type { Term } from '../model/words.js';

/** Somebody else's text. It hides no character, and cannot reorder what is around it. */
export function Text({ children }: { children: string }) {
  return <bdi>{reveal(children).map(({ text, invisible }) => (invisible ? <mark>{text}</mark> : text))}</bdi>;
}

export function Badge({ label, tone }: Term) {
  return <span class={`badge ${tone}`}>{label}</span>;
}

/** A display name decides nothing and need not be unique, so the subject always stands beside it. */
export function Person({ subject, name }: { subject: string; name: string | null | undefined }) {
  if (!name || name === subject) return <Text>{subject}</Text>;
  return (
    <>
      <Text>{name}</Text>{' '}
      <span class="muted small">
        <Text>{subject}</Text>
      </span>
    </>
  );
}
