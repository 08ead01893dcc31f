import { computed, signal } from '@preact/signals';
import { isRunfeedError } from 'runfeed/client';
import type { Activity, ConnectionState, LiveItem, Me, RunfeedClient, Scope } from 'runfeed/client';
import { messageOf } from '../model/format.js';
import { Inbox } from './inbox.js';
import { InboxList } from './inbox-list.js';
import { consume, runWhile } from './pacing.js';
import { isVisible } from './page.js';

/** Erasing or sharing a run makes no event, so the inbox is also listed afresh this often. */
const RELIST_MS = 5 * 60_000;

/** A signed-in person, and the one feed that keeps all their screens up to date. */
export class Session {
  readonly connection = signal<ConnectionState>({ status: 'connecting' });
  /** The feed of the run on screen, if there is one. */
  readonly runConnection = signal<ConnectionState>();
  /** Why the feed stopped for good. */
  readonly problem = signal<string>();
  readonly inbox: Inbox;
  readonly inboxList: InboxList;
  private readonly listeners = new Set<(item: LiveItem) => void>();
  private readonly lifetime = new AbortController();

  constructor(
    readonly client: RunfeedClient,
    readonly me: Me,
    readonly heartbeatMs: number | undefined,
    private readonly onRefused: () => void,
  ) {
    const lifetime = this.lifetime.signal;
    this.inbox = new Inbox(this, lifetime);
    this.inboxList = new InboxList(this.inbox, lifetime);
    // A browser gives all its tabs six connections to a host between them, so only one tab listens while hidden.
    const isSentry = firstInLine(`runfeed ${me.key_id ?? me.subject}`, lifetime);
    const wanted = computed(() => (isVisible.value || isSentry.value) && !this.problem.value);
    runWhile(wanted, lifetime, (stop) => this.follow(stop));
  }

  can(scope: Scope): boolean {
    return this.me.scopes.includes(scope);
  }

  onActivity(lifetime: AbortSignal, listener: (activity: Activity) => void): void {
    this.listen(lifetime, (item) => {
      if (item.type === 'activity') listener(item);
    });
  }

  /** Called each time the feed starts from now. Whatever was read before that may be stale. */
  onFreshStart(lifetime: AbortSignal, listener: () => void): void {
    this.listen(lifetime, (item) => {
      if (item.type === 'ready') listener();
    });
  }

  /** The words for a failed call. One that shows the credential to be dead also ends the session. */
  explain(error: unknown): string {
    if (isRunfeedError(error, 'unauthenticated')) this.onRefused();
    return messageOf(error);
  }

  reconnect(): void {
    this.problem.value = undefined;
  }

  close(): void {
    this.lifetime.abort();
  }

  private listen(lifetime: AbortSignal, listener: (item: LiveItem) => void): void {
    this.listeners.add(listener);
    lifetime.addEventListener('abort', () => this.listeners.delete(listener));
  }

  private async follow(stop: AbortSignal): Promise<void> {
    const relisting = setInterval(() => void this.inbox.list(), RELIST_MS);
    const feed = this.client.followAll({
      signal: stop,
      heartbeatMs: this.heartbeatMs,
      onState: (state) => {
        if (!stop.aborted) this.connection.value = state;
      },
    });
    try {
      await consume(feed, (item) => {
        for (const listener of this.listeners) listener(item);
      });
    } catch (error) {
      this.problem.value = this.explain(error);
    } finally {
      clearInterval(relisting);
    }
  }
}

/** True in one tab at a time. Pages on plain HTTP have no locks, apart from localhost. */
function firstInLine(name: string, lifetime: AbortSignal) {
  const isFirst = signal(false);
  const hold = () => {
    isFirst.value = true;
    return new Promise((release) => lifetime.addEventListener('abort', release));
  };
  if (isSecureContext) navigator.locks.request(name, { signal: lifetime }, hold).catch(() => undefined);
  return isFirst;
}
