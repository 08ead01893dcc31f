import { mergeMap, Observable, takeWhile, type Subscriber } from 'rxjs';
import type { AccessRecheck, Rechecked } from '../access/access-recheck.js';
import { RunNotFoundError, UnavailableError } from '../domain/errors.js';
import { parseOwnJson } from '../domain/json.js';
import { MIB } from '../domain/limits.js';
import type { Audience } from '../pauses/rules/audience.js';
import type { FailureLog } from '../telemetry/failure-log.js';
import type { EndReason } from '../wire.js';
import type { Batch, Cursor, Entry } from './batch.js';
import { Following, type FeedItem } from './following.js';
import type { Watch, Watcher } from './watch.js';

const LAG = { events: 1_000, bytes: 4 * MIB };
/** After the first, nothing is kept in memory for a reader that takes nothing. After the second it has stopped, and is not just busy with a large batch. */
const STALL_MS = { brief: 250, lasting: 5_000 };

/** A feed's items, with its events still in the batches that followers share. */
export type FeedMessage = Batch | Exclude<FeedItem<never, Cursor>, { type: 'event' }>;

/** What a follower reads, and from where. */
export interface FeedSource {
  watch: Watch;
  /** What follows a position, or undefined at the head. */
  read(position: number, audience: Audience): Batch | Promise<Batch> | undefined;
  audience: Audience;
  position: number;
  cursor: Cursor | null;
  /** Whether the feed opens with `ready`. */
  announces: boolean;
}

/** What all the followers of an instance share. */
export interface FollowerServices {
  heartbeatMs: number;
  recheck: AccessRecheck;
  failures: FailureLog;
  release(follower: Follower<unknown, unknown>, reason: EndReason | undefined): void;
}

/** A cursor into a watch. It holds no events of its own, and reads on only while it is not paused. */
export class Follower<Data = unknown, Id = Cursor> extends Following<Data, Id> implements Watcher, Rechecked {
  readonly drainedTerminal = false;
  readonly deadlineAt: number;
  position: number;
  isStalled = false;
  private cursor: Cursor | null;
  #state: 'open' | 'ended' | 'closed' = 'open';
  private isPaused = false;
  private isReading = false;
  private subscriber: Subscriber<FeedMessage> | undefined;
  private endReason: EndReason | undefined;
  private readonly deadline: NodeJS.Timeout;
  /** The heartbeat, or while paused the next check for lag. */
  private timer: NodeJS.Timeout | undefined;
  private accessChecks: (() => Promise<void>)[] = [];
  /** The watch's totals when this follower last had everything. */
  private seenEvents: number;
  private seenBytes: number;

  constructor(
    readonly source: FeedSource,
    durationMs: number,
    private readonly services: FollowerServices,
  ) {
    super();
    this.position = source.position;
    this.cursor = source.cursor;
    this.seenEvents = source.watch.published.events;
    this.seenBytes = source.watch.published.bytes;
    this.deadlineAt = performance.now() + durationMs;
    this.deadline = setTimeout(() => this.end('max_duration'), durationMs);
    source.watch.followers.add(this);
  }

  /** False for a copy, a proxy, an heir, and a follower whose `items$` was replaced. */
  static isUnchanged(following: object): following is Follower {
    return #state in following && !Object.hasOwn(following, 'items$');
  }

  /** What `items$` and the routes both read. It completes at `close`, not at the end, whose bytes may still be on their way. */
  get messages$(): Observable<FeedMessage> {
    return new Observable((subscriber) => {
      if (this.subscriber) throw new Error('A follower has one reader. Call follow again for another.');
      this.subscriber = subscriber;
      subscriber.add(this.close);
      if (this.source.announces) subscriber.next({ type: 'ready', cursor: this.cursor as Cursor });
      if (this.#state === 'closed') {
        if (this.endReason) subscriber.next({ type: 'end', reason: this.endReason, cursor: this.cursor });
        subscriber.complete();
      } else if (!this.isPaused) this.flow();
    });
  }

  get items$(): Observable<FeedItem<Data, Id>> {
    const toEvent = ({ id, json, name }: Entry) => ({
      type: name ?? 'event',
      cursor: id,
      data: parseOwnJson(json),
    });
    return this.messages$.pipe(
      mergeMap(
        (message) =>
          (message.type === 'batch' ? message.entries.map(toEvent) : [message]) as FeedItem<Data, Id>[],
      ),
      takeWhile(({ type }) => type !== 'end', true),
    );
  }

  pause(): void {
    if (this.isPaused || this.#state !== 'open') return;
    this.isPaused = true;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.isStalled = true;
      this.source.watch.dropServed();
      this.checkLagAfter(STALL_MS.lasting - STALL_MS.brief);
    }, STALL_MS.brief);
  }

  resume(): void {
    if (!this.isPaused) return;
    this.isPaused = this.isStalled = false;
    this.flow();
  }

  /** Sends what there is to send, and says whether that took a write. */
  pump(): boolean {
    let wrote = false;
    while (this.subscriber && this.#state === 'open' && !this.isPaused && !this.isReading) {
      const next = this.source.read(this.position, this.source.audience);
      if (next === undefined) {
        this.caughtUp();
        break;
      }
      if (next instanceof Promise) void this.deliverWhenRead(next);
      else this.deliver(next);
      wrote = true;
    }
    return wrote;
  }

  /** Ends the feed with `access_ended` once `check` throws a 4xx error. */
  requireAccess(check: () => Promise<void>): void {
    if (this.#state !== 'open') return;
    this.accessChecks = [...this.accessChecks, check];
    this.services.recheck.add(this);
  }

  async confirm(): Promise<void> {
    for (const check of this.accessChecks) await check();
  }

  lost(refusal: Error): void {
    this.end(refusal instanceof UnavailableError ? 'error' : 'access_ended');
  }

  /** A failed read, or an application's own code that threw, ends this follower and no other. */
  fail(error: unknown): void {
    if (!(error instanceof RunNotFoundError)) this.services.failures.report(error);
    this.end(error instanceof RunNotFoundError ? 'access_ended' : 'error');
  }

  end(reason: EndReason): void {
    if (this.#state !== 'open') return;
    this.endReason = reason;
    this.stop();
    if (this.subscriber) this.subscriber.next({ type: 'end', reason, cursor: this.cursor });
    else this.close();
  }

  /** A property, so that a spread copy can still free the slot. */
  readonly close = (): void => {
    if (this.#state === 'closed') return;
    if (this.#state === 'open') this.stop();
    this.#state = 'closed';
    this.services.release(this, this.endReason);
    this.subscriber?.complete();
  };

  private stop(): void {
    this.#state = 'ended';
    clearTimeout(this.deadline);
    clearTimeout(this.timer);
    this.services.recheck.remove(this);
    this.source.watch.leave(this);
  }

  private flow(): void {
    if (this.#state !== 'open') return;
    clearTimeout(this.timer);
    this.timer = setInterval(() => this.subscriber?.next({ type: 'heartbeat' }), this.services.heartbeatMs);
    this.pump();
  }

  private caughtUp(): void {
    const { finished, published } = this.source.watch;
    this.seenEvents = published.events;
    this.seenBytes = published.bytes;
    if (finished) this.end('terminal');
  }

  private async deliverWhenRead(page: Promise<Batch>): Promise<void> {
    this.isReading = true;
    try {
      const batch = await page;
      if (this.#state === 'open') this.deliver(batch);
      this.isReading = false;
      this.pump();
    } catch (error) {
      this.fail(error);
    }
  }

  private deliver(batch: Batch): void {
    this.position = batch.position;
    if (batch.entries.length > 0) {
      this.subscriber?.next(batch);
      if (this.#state === 'open' && !this.isPaused) this.timer?.refresh();
    }
    this.cursor = batch.cursor ?? this.cursor;
  }

  private checkLagAfter(ms: number): void {
    this.timer = setTimeout(() => {
      const { head, published } = this.source.watch;
      const events = Math.min(published.events - this.seenEvents, head - this.position);
      if (events >= LAG.events || (events > 0 && published.bytes - this.seenBytes >= LAG.bytes))
        this.end('lagging');
      else this.checkLagAfter(STALL_MS.lasting / 10);
    }, ms);
  }
}
