import { computed, signal, type ReadonlySignal } from '@preact/signals';
import type { InboxItem } from 'runfeed/client';
import { inboxQuery, matcherOf, readInboxFilters, type InboxFilters } from '../model/inbox-filters.js';
import { links, type PauseRef } from '../model/route.js';
import type { ActivityFeed } from './activity-feed.js';
import type { Address } from './address.js';
import { effectUntil } from './pacing.js';
import type { PendingPauses } from './pending-pauses.js';

/** The inbox as it is on screen: filtered, oldest first, and still under the pointer. */
export class InboxList {
  /** The query of the inbox's address. On another screen it is the last one, so that the way back keeps it. */
  private readonly query = signal('');
  readonly filters = computed(() => readInboxFilters(new URLSearchParams(this.query.value)));
  readonly isFiltered = computed(() => this.query.value !== '');
  /** The pauses that wait and pass the filters. */
  readonly matches = computed(() => this.pending.items.value.filter(matcherOf(this.filters.value)));
  readonly isPointedAt = signal(false);
  readonly rows = signal<InboxItem[]>([]);
  readonly selectedId: ReadonlySignal<string | undefined>;
  /** A selected pause whose run was erased, or taken from this person. */
  private readonly removedId = signal<string>();

  constructor(
    private readonly pending: PendingPauses,
    private readonly address: Address,
    feed: ActivityFeed,
    lifetime: AbortSignal,
  ) {
    this.selectedId = computed(() => this.selected?.pause_id);
    effectUntil(lifetime, () => {
      const { screen, query } = address.route.value;
      if (screen === 'inbox') this.query.value = inboxQuery(readInboxFilters(query)).toString();
    });
    feed.onRemoved(lifetime, (runId) => {
      if (runId === this.selected?.run_id) this.removedId.value = this.selected.pause_id;
    });
    effectUntil(lifetime, () => {
      // A row that left would pull the next one under the pointer, so it stays for as long as it is in use.
      const [pointedAt, selectedId] = [this.isPointedAt.value, this.selectedId.value];
      const keptId = selectedId === this.removedId.value ? undefined : selectedId;
      const lingering = this.rows
        .peek()
        .filter((row) => (pointedAt || row.pause.pause_id === keptId) && this.isOver(row))
        .filter(matcherOf(this.filters.value));
      this.rows.value = [...this.matches.value, ...lingering].sort(oldestFirst);
    });
  }

  /** The address of the inbox, or of a pause in it, with the filters as they are. */
  link(pause?: PauseRef): string {
    return linkTo(pause, this.filters.value);
  }

  narrow(change: Partial<InboxFilters>): void {
    this.address.replace(linkTo(this.selected, { ...this.filters.value, ...change }));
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

  private get selected(): PauseRef | undefined {
    const route = this.address.route.value;
    return route.screen === 'inbox' ? route.pause : undefined;
  }
}

function linkTo(pause: PauseRef | undefined, filters: InboxFilters): string {
  return pause ? links.pause(pause, inboxQuery(filters)) : links.inbox(inboxQuery(filters));
}

function oldestFirst({ pause: a }: InboxItem, { pause: b }: InboxItem): number {
  const isOlder = a.created_at === b.created_at ? a.pause_id < b.pause_id : a.created_at < b.created_at;
  return isOlder ? -1 : 1;
}
