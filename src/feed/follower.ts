import { Observable } from 'rxjs';
import type { AccessRecheck, Rechecked } from '../access/access-recheck.js';
import { RunNotFoundError, UnavailableError } from '../domain/errors.js';
import { parseJson } from '../domain/json.js';
import { MIB } from '../domain/limits.js';
import type { EndReason } from '../domain/wire.js';
import type { FailureLog } from '../telemetry/failure-log.js';
import type { Audience } from '../views/audience.js';
import type { Batch, Cursor } from './batch.js';
import type { Watch, Watcher } from './watch.js';

const followers = new WeakSet<object>();
const LAG = { events: 1_000, bytes: 4 * MIB };
/** A socket that accepts nothing for this long has a reader that stopped, not one that is busy with a large batch. */
const STALL_MS = 5_000;

export type FeedItem<Data, Id> =
  | { type: 'ready'; cursor: Id }
  | { type: 'event'; cursor: Id; data: Data }
  | { type: 'heartbeat' }
  | { type: 'end'; reason: EndReason; cursor: Id | null };

/** An admitted follower. It holds a slot until it is closed, unsubscribed from, or ends. */
export interface Following<Data, Id = number> {
  /** The run has finished and nothing follows the cursor: answer 204. Such a follower holds no slot. */
  readonly drainedTerminal: boolean;
  /** Events and heartbeats, then one end. It can be subscribed to once. Only a feed of all runs begins with `ready`. */
  readonly items$: Observable<FeedItem<Data, Id>>;
  close(): void;
}

/** Where a follower's output goes. */
export interface Sink {
  /** Returns false to hold the follower back until `resume`. */
  send(batch: Batch): boolean;
  heartbeat(): void;
  end(reason: EndReason, cursor: Cursor | null): void;
  /** The follower is gone, with or without an end. */
  closed(): void;
}

export interface Course {
  watch: Watch;
  /** What follows a position, or undefined at the head. */
  read(position: number, audience: Audience): Batch | Promise<Batch> | undefined;
  audience: Audience;
  position: number;
  cursor: Cursor | null;
  /** Whether the feed opens by announcing its cursor. */
  announces: boolean;
}

/** What a follower is granted at admission. */
export interface Terms {
  durationMs: number;
  heartbeatMs: number;
  recheck: AccessRecheck;
  failures: FailureLog;
  release(follower: Follower<unknown, unknown>, reason: EndReason | undefined): void;
}

/** A cursor into a watch. It holds no events of its own: it reads on only when its sink has room. */
export class Follower<Data = unknown, Id = Cursor> implements Following<Data, Id>, Watcher, Rechecked {
  readonly drainedTerminal = false;
  readonly deadlineAt: number;
  position: number;
  cursor: Cursor | null;
  private state: 'admitted' | 'ready' | 'reading' | 'blocked' | 'ended' | 'closed' = 'admitted';
  private sink: Sink | undefined;
  private endReason: EndReason | undefined;
  private readonly deadline: NodeJS.Timeout;
  /** The heartbeat while the sink has room, and the watch for lag while it has none. */
  private pulse: NodeJS.Timeout | undefined;
  private accessChecks: (() => Promise<void>)[] = [];
  /** The watch's totals when this follower last had everything. */
  private seenEvents: number;
  private seenBytes: number;

  constructor(
    readonly course: Course,
    private readonly terms: Terms,
  ) {
    this.position = course.position;
    this.cursor = course.cursor;
    this.seenEvents = course.watch.published.events;
    this.seenBytes = course.watch.published.bytes;
    this.deadlineAt = performance.now() + terms.durationMs;
    this.deadline = setTimeout(() => this.end('max_duration'), terms.durationMs);
    course.watch.followers.add(this);
    followers.add(this);
  }

  /** False for a copy, a proxy, an heir, and a follower whose `items$` was replaced. */
  static isUnchanged(following: object): following is Follower {
    return followers.has(following) && !Object.hasOwn(following, 'items$');
  }

  get items$(): Observable<FeedItem<Data, Id>> {
    return new Observable((subscriber) => {
      this.attach({
        send({ entries }) {
          for (const { id, json } of entries)
            subscriber.next({ type: 'event', cursor: id as Id, data: parseJson(json) as Data });
          return true;
        },
        heartbeat: () => subscriber.next({ type: 'heartbeat' }),
        end: (reason, cursor) => {
          subscriber.next({ type: 'end', reason, cursor: cursor as Id | null });
          this.close();
        },
        closed: () => subscriber.complete(),
      });
      subscriber.add(() => this.close());
      if (this.course.announces) subscriber.next({ type: 'ready', cursor: this.cursor as Id });
      this.resume();
    });
  }

  attach(sink: Sink): void {
    if (this.sink) throw new Error('A follower has one reader. Call follow again for another.');
    this.sink = sink;
    if (this.endReason) sink.end(this.endReason, this.cursor);
    if (this.state === 'closed') sink.closed();
  }

  /** Starts the flow, or restarts it once the sink has room again. */
  resume(): void {
    if (this.state !== 'admitted' && this.state !== 'blocked') return;
    this.state = 'ready';
    clearTimeout(this.pulse);
    this.pulse = setInterval(() => this.sink?.heartbeat(), this.terms.heartbeatMs);
    this.pump();
  }

  pump(): boolean {
    let wrote = false;
    while (this.state === 'ready') {
      const next = this.course.read(this.position, this.course.audience);
      if (next === undefined) {
        this.caughtUp();
        break;
      }
      if (next instanceof Promise) this.awaitPage(next);
      else this.deliver(next);
      wrote = true;
    }
    return wrote;
  }

  /** Ends the feed with `access_ended` once `check` throws a 4xx error. */
  requireAccess(check: () => Promise<void>): void {
    if (this.isOver) return;
    this.accessChecks = [...this.accessChecks, check];
    this.terms.recheck.add(this);
  }

  async confirm(): Promise<void> {
    for (const check of this.accessChecks) await check();
  }

  lost(refusal: Error): void {
    this.end(refusal instanceof UnavailableError ? 'error' : 'access_ended');
  }

  /** Sends the end. The slot is held until the sink calls `close`, as its bytes may still be on their way. */
  end(reason: EndReason): void {
    if (this.isOver) return;
    this.endReason = reason;
    this.stop();
    if (this.sink) this.sink.end(reason, this.cursor);
    else this.close();
  }

  /** A property, so that a spread copy can still free the slot. */
  readonly close = (): void => {
    if (this.state === 'closed') return;
    if (this.state !== 'ended') this.stop();
    this.state = 'closed';
    this.terms.release(this, this.endReason);
    this.sink?.closed();
  };

  private get isOver(): boolean {
    return this.state === 'ended' || this.state === 'closed';
  }

  private stop(): void {
    this.state = 'ended';
    clearTimeout(this.deadline);
    clearTimeout(this.pulse);
    this.terms.recheck.remove(this);
    this.course.watch.leave(this);
  }

  private caughtUp(): void {
    const { finished, published } = this.course.watch;
    this.seenEvents = published.events;
    this.seenBytes = published.bytes;
    if (finished) this.end('terminal');
  }

  private awaitPage(page: Promise<Batch>): void {
    this.state = 'reading';
    page.then(
      (batch) => {
        if (this.state !== 'reading') return;
        this.state = 'ready';
        this.deliver(batch);
        this.pump();
      },
      (error: unknown) => this.fail(error),
    );
  }

  private deliver(batch: Batch): void {
    this.position = batch.position;
    try {
      if (batch.entries.length > 0) this.send(batch);
      this.cursor = batch.cursor ?? this.cursor;
    } catch (error) {
      this.fail(error);
    }
  }

  /** A failed read, or an application's own code that threw, ends this follower and no other. */
  private fail(error: unknown): void {
    if (!(error instanceof RunNotFoundError)) this.terms.failures.report(error);
    this.end(error instanceof RunNotFoundError ? 'access_ended' : 'error');
  }

  private send(batch: Batch): void {
    const hasRoom = this.sink?.send(batch);
    if (this.isOver) return;
    if (hasRoom) {
      this.pulse?.refresh();
      return;
    }
    this.state = 'blocked';
    clearTimeout(this.pulse);
    this.pulse = setTimeout(() => this.watchForLag(), STALL_MS);
  }

  private watchForLag(): void {
    const { head, published } = this.course.watch;
    const events = Math.min(published.events - this.seenEvents, head - this.position);
    if (events >= LAG.events || (events > 0 && published.bytes - this.seenBytes >= LAG.bytes))
      this.end('lagging');
    else this.pulse = setTimeout(() => this.watchForLag(), STALL_MS / 10);
  }
}
