import { signal, type Signal } from '@preact/signals';
import type { PauseRef } from '../model/route.js';
import { effectUntil } from './pacing.js';
import type { PendingPauses } from './pending-pauses.js';

/** There is one slot, so one person's drafts replace another's. Rename it if a draft changes shape. */
const SLOT = 'runfeed.drafts';
/** Leaves room for the credential in the smallest session storage. Drafts beyond it last as long as the session. */
const MAX_STORED_CHARS = 2_000_000;

/** Which of a pause's forms a draft belongs to. */
type Form = 'answer' | 'approvers';

interface Saved extends PauseRef {
  form: Form;
  draft: unknown;
}

/**
 * What a person has filled in and not sent. It is in the tab's session storage, since single sign-on leaves the page,
 * and it comes back only for the same person.
 */
export class SavedDrafts {
  /** Newest first. */
  private all: Saved[] = [];

  constructor(
    private readonly person: string,
    pending: PendingPauses,
    private readonly lifetime: AbortSignal,
  ) {
    const stored = JSON.parse(sessionStorage.getItem(SLOT) ?? '{}') as { person?: string; drafts?: Saved[] };
    this.store(stored.person === person ? (stored.drafts ?? []) : []);
    effectUntil(lifetime, () => {
      const waiting = pending.items.value;
      if (!pending.loaded.value) return;
      const open = waiting.length === 0 ? [] : this.all.filter((saved) => pending.find(saved));
      if (open.length < this.all.length) this.store(open);
    });
  }

  /** A draft that is saved whenever it changes. It must be plain JSON, and a form's drafts must have one type. */
  open<Draft>({ run_id, pause_id }: PauseRef, form: Form, empty: Draft): Signal<Draft> {
    const isThis = (saved: Saved) => saved.pause_id === pause_id && saved.form === form;
    const held = signal((this.all.find(isThis)?.draft as Draft | undefined) ?? empty);
    held.subscribe((draft) => {
      const others = this.all.filter((saved) => !isThis(saved));
      this.store(draft === empty ? others : [{ run_id, pause_id, form, draft }, ...others]);
    });
    return held;
  }

  /** For somebody who leaves on purpose. */
  forget(): void {
    this.store([]);
  }

  private store(all: Saved[]): void {
    if (this.lifetime.aborted) return;
    this.all = all;
    let room = MAX_STORED_CHARS;
    const drafts = all.filter((saved) => {
      const { length } = JSON.stringify(saved);
      if (length > room) return false;
      room -= length;
      return true;
    });
    if (drafts.length === 0) sessionStorage.removeItem(SLOT);
    else sessionStorage.setItem(SLOT, JSON.stringify({ person: this.person, drafts }));
  }
}
