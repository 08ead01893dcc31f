import type { EndReason } from '../domain/wire.js';
import type { Metrics } from '../telemetry/metrics.js';

/** Followers served in one turn of the event loop, so that appends get in between and later followers get more in each write. */
const WRITES_PER_TURN = 32;

export interface Watcher {
  readonly position: number;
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
  private round: Iterator<Watcher> | undefined;
  private roundBeganAt = 0;
  /** When the oldest news came that the round under way may have passed some followers by. */
  private owedSince: number | undefined;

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

  advance(head: number, events: number, bytes: number): void {
    this.head = head;
    this.published.events += events;
    this.published.bytes += bytes;
    this.owedSince ??= performance.now();
    if (!this.round) this.serve();
  }

  /** Called when every follower has had its turn. */
  protected afterRound(): void {
    // Only a watch that holds events has anything to let go of.
  }

  private readonly serve = (): void => {
    for (let writes = 0; writes < WRITES_PER_TURN;) {
      if (!this.round) {
        if (this.owedSince === undefined) return;
        this.round = this.followers.values();
        this.roundBeganAt = this.owedSince;
        this.owedSince = undefined;
      }
      const next = this.round.next();
      if (!next.done) {
        if (next.value.pump()) writes++;
        continue;
      }
      this.round = undefined;
      this.metrics.deliveryDelay.observe((performance.now() - this.roundBeganAt) / 1000);
      this.afterRound();
    }
    setImmediate(this.serve);
  };
}
