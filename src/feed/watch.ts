import type { Metrics } from '../telemetry/metrics.js';
import type { EndReason } from '../wire.js';

/** Followers served in one tick of the event loop, so that appends get in between and later followers get more in each write. */
const WRITES_PER_TICK = 12;
/** While commits come faster than rounds, the next round waits as long as the last took, within these bounds. */
const REST_MS = { least: 2, most: 3 };

export interface Watcher {
  readonly position: number;
  /** Its reader has taken nothing for a while. */
  readonly isStalled: boolean;
  /** Sends what there is to send, and says whether that took a write. */
  pump(): boolean;
  end(reason: EndReason): void;
}

/** What the followers of one thing share: where it stands, and the round in which they are served. */
export class Watch {
  readonly followers = new Set<Watcher>();
  /** Totals since the watch began, against which a stalled follower's lag is measured. */
  readonly published = { events: 0, bytes: 0 };
  /** Whether nothing will follow `head`. */
  finished = false;
  /** Nothing may be read before it resolves. */
  opened = Promise.resolve();
  private serving = false;
  /** The commits since the last round began, and when the first of them came. */
  private unserved = { commits: 0, since: 0 };

  constructor(
    /** The position of the last event. */
    public head: number,
    private readonly metrics: Metrics,
    private readonly onIdle: () => void,
  ) {}

  leave(follower: Watcher): void {
    this.followers.delete(follower);
    if (this.followers.size === 0) this.onIdle();
  }

  endAll(reason: EndReason): void {
    for (const follower of this.followers) follower.end(reason);
  }

  advance(head: number, events: number, bytes: number): void {
    this.head = head;
    this.published.events += events;
    this.published.bytes += bytes;
    if (this.unserved.commits++ === 0) this.unserved.since = performance.now();
    if (!this.serving) this.beginRound();
  }

  /** Called when every follower has been served, and when one stalls. */
  dropServed(): void {
    // Only a watch that holds events has anything to let go of.
  }

  private beginRound(): void {
    const { since } = this.unserved;
    const beganAt = performance.now();
    const round = this.followers.values();
    this.unserved.commits = 0;
    this.serving = true;
    const serveSome = () => {
      for (let writes = 0; writes < WRITES_PER_TICK;) {
        const next = round.next();
        if (next.done) {
          this.endRound(since, beganAt);
          return;
        }
        if (next.value.pump()) writes++;
      }
      setImmediate(serveSome);
    };
    serveSome();
  }

  private endRound(since: number, beganAt: number): void {
    const now = performance.now();
    this.metrics.deliveryDelay.observe((now - since) / 1000);
    this.dropServed();
    // A write costs the same for one event as for many, so resting gives more events to each. One alone never waits.
    const restMs = this.unserved.commits > 1 ? Math.min(now - beganAt, REST_MS.most) : 0;
    if (restMs >= REST_MS.least) setTimeout(() => this.beginRound(), restMs);
    else if (this.unserved.commits > 0) this.beginRound();
    else this.serving = false;
  }
}

/** The database has less than a watch has already seen, as after a failover to a replica that was behind. */
export class LostCommitsError extends Error {
  override readonly name = 'LostCommitsError';
}
