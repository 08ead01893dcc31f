import { computed, signal, type ReadonlySignal } from '@preact/signals';
import type { Activity, ConnectionState, LiveItem } from 'runfeed/client';
import { personId } from '../model/person.js';
import type { Api } from './api.js';
import { consume, runWhile } from './pacing.js';
import { isVisible } from './page.js';

/** The one feed that keeps all of a session's screens up to date. */
export class ActivityFeed {
  readonly connection = signal<ConnectionState>({ status: 'connecting' });
  /** Why the feed stopped for good. */
  readonly problem = signal<string>();
  readonly isWanted: ReadonlySignal<boolean>;
  private readonly listeners = new Set<(item: LiveItem) => void>();

  constructor(
    private readonly api: Api,
    private readonly heartbeatMs: number | undefined,
  ) {
    const { me, lifetime } = api;
    // A browser gives all its tabs six connections to a host between them, so only one tab listens while hidden.
    const listensWhileHidden = holdsLock(`runfeed ${me.key_id ?? personId(me)}`, lifetime);
    this.isWanted = computed(() => (isVisible.value || listensWhileHidden.value) && !this.problem.value);
    runWhile(this.isWanted, lifetime, (stop) => this.follow(stop));
  }

  /** Called for each lifecycle event, and when a run's access or labels have `changed`. */
  onActivity(
    lifetime: AbortSignal,
    listener: (activity: Activity & { type: 'activity' | 'changed' }) => void,
  ): void {
    this.listen(lifetime, (item) => {
      if (item.type === 'activity' || item.type === 'changed') listener(item);
    });
  }

  /** Called when a run is erased, or taken from this person. */
  onRemoved(lifetime: AbortSignal, listener: (runId: string) => void): void {
    this.listen(lifetime, (item) => {
      if (item.type === 'removed') listener(item.run.run_id);
    });
  }

  /** Called each time the feed starts from now. Whatever was read before that may be stale. */
  onFreshStart(lifetime: AbortSignal, listener: () => void): void {
    this.listen(lifetime, (item) => {
      if (item.type === 'ready') listener();
    });
  }

  reconnect(): void {
    this.problem.value = undefined;
  }

  private listen(lifetime: AbortSignal, listener: (item: LiveItem) => void): void {
    this.listeners.add(listener);
    lifetime.addEventListener('abort', () => this.listeners.delete(listener));
  }

  private async follow(stop: AbortSignal): Promise<void> {
    const feed = this.api.client.followAll({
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
      this.problem.value = this.api.explain(error);
    }
  }
}

/** True in one tab at a time. Pages on plain HTTP have no locks, apart from localhost. */
function holdsLock(name: string, lifetime: AbortSignal) {
  const isHeld = signal(false);
  const hold = () => {
    isHeld.value = true;
    return new Promise((release) => lifetime.addEventListener('abort', release));
  };
  if (isSecureContext) navigator.locks.request(name, { signal: lifetime }, hold).catch(() => undefined);
  return isHeld;
}
