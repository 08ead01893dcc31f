import { computed, signal, untracked } from '@preact/signals';
import { isNews } from '../model/fate.js';
import type { PauseRef } from '../model/route.js';
import { Answer } from './answer.js';
import type { Api } from './api.js';
import { effectUntil } from './pacing.js';
import type { PendingPauses } from './pending-pauses.js';
import type { SavedDrafts } from './saved-drafts.js';

/** A session's answers. Each is kept while its pause is open, or there is something to tell about it. */
export class Outbox {
  private readonly all = signal<Answer[]>([]);
  /** Those to report outside their form, because the person has moved on. */
  readonly offScreen = computed(() =>
    this.all.value.filter((answer) => answer.viewers.value === 0 && needsReport(answer)),
  );

  constructor(
    private readonly api: Api,
    private readonly pending: PendingPauses,
    private readonly drafts: SavedDrafts,
  ) {
    effectUntil(api.lifetime, () => {
      for (const answer of this.all.value) {
        const news = { item: pending.watch(answer.target), fate: answer.fate.value };
        if (news.fate.state !== 'unsent') untracked(() => answer.onPause(news.item));
      }
      const closed = this.all.value.filter((answer) => !pending.find(answer.target));
      const done = closed.filter(
        (answer) => answer.viewers.value === 0 && !answer.isUnsettled && !needsReport(answer),
      );
      if (done.length > 0) this.all.value = this.all.value.filter((answer) => !done.includes(answer));
    });
    const confirmLeaving = (event: Event) => this.hasUnconfirmed() && event.preventDefault();
    addEventListener('beforeunload', confirmLeaving, { signal: api.lifetime });
  }

  find({ run_id, pause_id }: PauseRef): Answer | undefined {
    return this.all.value.find(({ target }) => target.pause_id === pause_id && target.run_id === run_id);
  }

  /** The answer to a pause that is on screen until `lifetime` aborts. */
  view(target: PauseRef, lifetime: AbortSignal): Answer {
    const known = this.find(target);
    const answer = known ?? new Answer(this.api, this.pending, this.drafts, target);
    answer.viewers.value++;
    if (!known) this.all.value = [...this.all.value, answer];
    const fateAtOpening = answer.fate.value;
    lifetime.addEventListener('abort', () => {
      // A failure that came while the form was open may have come a moment before the key that left it.
      const fate = answer.fate.value;
      if (fate.state === 'recorded' || (fate === fateAtOpening && !answer.isUnsettled))
        answer.isSeen.value = true;
      answer.viewers.value--;
    });
    return answer;
  }

  /** Whether the person may believe in an answer that has not counted. */
  hasUnconfirmed(): boolean {
    const hasFailedUnseen = this.offScreen.value.some((answer) => answer.fate.value.state !== 'recorded');
    return hasFailedUnseen || this.all.value.some((answer) => answer.isUnsettled && !answer.isSeen.value);
  }
}

function needsReport({ fate, isSeen }: Answer): boolean {
  return !isSeen.value && isNews(fate.value);
}
