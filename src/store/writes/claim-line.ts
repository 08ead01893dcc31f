import { WaitQueue } from '../../concurrency/wait-queue.js';
import { UnavailableError } from '../../domain/errors.js';
import type { Claim } from '../../wire.js';
import type { Newest, Queue } from '../reads/claimable.js';
import type { QueueNews } from './claims.js';
import type { RecentlyQueued } from './recently-queued.js';

/** How soon a line tries an unchanged queue again, where it may not reach the runs. */
const RETRY_MS = 1_000;

/** How soon a busy worker's next claims follow the answer to its last. */
export const RETURN_MS = 20;

export type Attempt = (news: QueueNews) => Promise<Claim | null>;

/** Claims that want the same thing. They are woken a few at a time, so that one run does not set a whole fleet querying. */
export class ClaimLine {
  readonly waiters = new WaitQueue();
  /** The waiters, and those that are trying. */
  members = 0;
  /** When a claim last left it. */
  leftAt = -Infinity;
  /** While so, there is nothing for the line but what `recent` has, and its claims need no search. */
  private isComplete = false;
  /** Counts the signs that there may be more, so that a search can tell if one came meanwhile. */
  private invalidations = 0;
  private searches = 0;
  private hasFailed = false;
  /** The agent's newest queued run when the line last tried, and when that was. */
  private tried: { newest: string; at: number } | undefined;

  /** @param queue undefined for claims of one run. @param lookAgain has the database asked on behalf of all lines. */
  constructor(
    readonly queue: Queue | undefined,
    private readonly recent: RecentlyQueued,
    private readonly lookAgain: () => void,
  ) {}

  /** Whether claims are likely to come in a moment, with no saved run to take first. */
  get expectsClaims(): boolean {
    const isBusy = this.members > 0 || performance.now() - this.leftAt < RETURN_MS;
    return this.isComplete && isBusy && !this.recent.isOldestSaved(this.queue);
  }

  /** What a claim does on arrival. Even with nothing to take, it may be a retry. */
  async tryFirst(attempt: Attempt): Promise<Claim | null> {
    if (!this.isComplete || !this.queue) return this.search(attempt);
    const claim = (await this.takeRecent(attempt)) ?? (await attempt({ isEmpty: true }));
    // News that came meanwhile may have found nobody to wake.
    return claim ?? ((this.isComplete as boolean) ? null : this.search(attempt));
  }

  /** Tries whenever there is reason to. Null once the time is up or the signal has aborted. */
  async wait(attempt: Attempt, waitS: number, signal: AbortSignal | undefined): Promise<Claim | null> {
    const deadline = performance.now() + waitS * 1000;
    const isWoken = () => this.waiters.wait(this, { timeoutMs: deadline - performance.now(), signal });
    while (this.hasFailed || (this.hasRecent && !signal?.aborted) || (await isWoken())) {
      if (this.hasFailed) throw new UnavailableError();
      const claim = await (this.isComplete ? this.takeRecent(attempt) : this.search(attempt));
      if (claim) return claim;
    }
    return null;
  }

  /** Says whether a claim was woken for a run that has just joined `recent`. */
  offer(): boolean {
    return this.isComplete && this.waiters.wake();
  }

  /** There may be something for it that only a search finds. Says whether a claim was woken to search. */
  invalidate(): boolean {
    this.isComplete = false;
    this.invalidations++;
    return this.waiters.wake();
  }

  /** Takes in what a look at its queue found. A run that the line turned out not to reach must not keep waking it. */
  noteNewest(newest: Newest | undefined): void {
    const now = performance.now();
    const isTried = this.tried?.newest === newest?.runId && now - (this.tried?.at ?? 0) < RETRY_MS;
    if (!newest) {
      this.markComplete();
    } else if (newest.isSure || !isTried || !(this.isComplete || this.searches > 0)) {
      this.tried = { newest: newest.runId, at: now };
      this.invalidate();
    }
  }

  fail(): void {
    this.hasFailed = true;
    while (this.waiters.wake());
  }

  private get hasRecent(): boolean {
    return this.isComplete && this.recent.oldestIn(this.queue) !== undefined;
  }

  private markComplete(): void {
    this.isComplete = true;
    if (this.hasRecent) this.waiters.wake();
  }

  private async takeRecent(attempt: Attempt): Promise<Claim | null> {
    const offered = this.recent.oldestIn(this.queue);
    if (offered === undefined) return null;
    this.recent.delete(offered);
    let claim: Claim | null | undefined;
    try {
      return (claim = await attempt({ offered }));
    } finally {
      // The run may still be there for another.
      if (claim?.run.run_id !== offered) this.lookAgain();
      if (this.hasRecent) this.waiters.wake();
    }
  }

  private async search(attempt: Attempt): Promise<Claim | null> {
    const { invalidations } = this;
    let isEmpty = false;
    this.searches++;
    try {
      const claim = await attempt({});
      isEmpty = claim === null;
      return claim;
    } finally {
      this.searches--;
      if (!isEmpty) this.passOn();
      else if (this.invalidations === invalidations) this.markComplete();
      else this.lookAgain();
    }
  }

  /** After a search that won or failed, the next two in line search too, so that a long queue soon has them all. */
  private passOn(): void {
    if (!this.queue) this.invalidate();
    else if (!this.isComplete) for (let woken = 0; woken < 2; woken++) this.waiters.wake();
  }
}
