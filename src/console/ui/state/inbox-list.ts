import { computed, signal, type ReadonlySignal } from '@preact/signals';
import type { InboxItem, PauseKind } from 'runfeed/client';
import { summary } from '../model/words.js';
import type { Address } from './address.js';
import { effectUntil } from './pacing.js';
import type { PendingPauses } from './pending-pauses.js';

/** The inbox as it is on screen: filtered, oldest first, and still under the pointer. */
export class InboxList {
  readonly search = signal('');
  readonly kind = signal<PauseKind | ''>('');
  readonly answerableOnly = signal(false);
  readonly isPointedAt = signal(false);
  readonly rows = signal<InboxItem[]>([]);
  readonly selectedId: ReadonlySignal<string | undefined>;

  constructor(
    private readonly pending: PendingPauses,
    { route }: Address,
    lifetime: AbortSignal,
  ) {
    this.selectedId = computed(() =>
      route.value.screen === 'inbox' ? route.value.pause?.pause_id : undefined,
    );
    effectUntil(lifetime, () => {
      // A row that left would pull the next one under the pointer, so it stays for as long as it is in use.
      const [pointedAt, selectedId] = [this.isPointedAt.value, this.selectedId.value];
      const lingering = this.rows
        .peek()
        .filter((row) => (pointedAt || row.pause.pause_id === selectedId) && this.isOver(row));
      this.rows.value = [...pending.items.value, ...lingering].filter(this.matcher()).sort(oldestFirst);
    });
  }

  isOver(row: InboxItem): boolean {
    return !this.pending.find(row.pause);
  }

  get selectedIndex(): number {
    const id = this.selectedId.value;
    return this.rows.value.findIndex((row) => row.pause.pause_id === id);
  }

  /** The nearest row after or before the selected one that still waits. */
  neighbour(step: 1 | -1): InboxItem | undefined {
    const [rows, from] = [this.rows.value, this.selectedIndex];
    return step > 0
      ? rows.find((row, at) => at > from && !this.isOver(row))
      : rows.findLast((row, at) => at < from && !this.isOver(row));
  }

  private matcher(): (item: InboxItem) => boolean {
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const [kind, answerableOnly] = [this.kind.value, this.answerableOnly.value];
    return (item) =>
      (!kind || item.pause.kind === kind) &&
      (!answerableOnly || item.can_answer) &&
      words.every((word) => searchText(item).includes(word));
  }
}

function searchText({ run, pause }: InboxItem): string {
  const labels = Object.values(run.labels).join(' ');
  return `${run.agent_name} ${run.owner_id} ${run.tenant_id ?? ''} ${run.run_id} ${labels} ${summary(pause)}`.toLowerCase();
}

function oldestFirst({ pause: a }: InboxItem, { pause: b }: InboxItem): number {
  const isOlder = a.created_at === b.created_at ? a.pause_id < b.pause_id : a.created_at < b.created_at;
  return isOlder ? -1 : 1;
}
