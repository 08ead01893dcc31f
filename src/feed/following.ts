import { Readable } from 'node:stream';
import { noop, of, type Observable } from 'rxjs';
import type { Activity, EndReason, Removal } from '../wire.js';

/** Only a feed of all runs has these. */
type ChangeItem<Id> =
  { type: 'changed'; cursor: Id; data: Activity } | { type: 'removed'; cursor: Id; data: Removal };

export type FeedItem<Data, Id> =
  | { type: 'ready'; cursor: Id }
  | { type: 'event'; cursor: Id; data: Data }
  | (Data extends Activity ? ChangeItem<Id> : never)
  | { type: 'heartbeat' }
  | { type: 'end'; reason: EndReason; cursor: Id | null };

/** An admitted follower. It holds a slot until it is closed, unsubscribed from, or ends. */
export abstract class Following<Data, Id = number> {
  /** The run has finished and nothing follows the cursor: answer 204. Such a follower holds no slot. */
  abstract readonly drainedTerminal: boolean;
  /** Events and heartbeats, then one end. It can be subscribed to once. Only a feed of all runs begins with `ready`. */
  abstract readonly items$: Observable<FeedItem<Data, Id>>;
  /** Holds `items$` back, once it has given the rest of a batch of about 256 KiB. */
  abstract pause(): void;
  abstract resume(): void;
  abstract close(): void;

  /** The same items, read no faster than the loop takes them. */
  async *[Symbol.asyncIterator](): AsyncGenerator<FeedItem<Data, Id>> {
    const items = new Readable({ objectMode: true, read: () => this.resume() });
    const subscription = this.items$.subscribe({
      next: (item) => items.push(item) || this.pause(),
      error: (error: Error) => items.destroy(error),
      complete: () => items.push(null),
    });
    try {
      yield* items;
    } finally {
      subscription.unsubscribe();
    }
  }
}

export class Drained extends Following<never> {
  readonly drainedTerminal = true;
  readonly items$: Observable<FeedItem<never, number>>;
  readonly pause = noop;
  readonly resume = noop;
  readonly close = noop;

  constructor(cursor: number | null) {
    super();
    this.items$ = of({ type: 'end', reason: 'terminal', cursor } as const);
  }
}
