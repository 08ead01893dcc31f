import { Injectable } from '@nestjs/common';
import { Batcher } from '../../concurrency/batcher.js';
import { Database } from '../../database/database.js';
import { newestQueued, queueKey, type Queue } from '../reads/claimable.js';
import { RunLists } from '../reads/run-lists.js';
import { findRetries, type ReceiptKey } from './receipts.js';

interface Look {
  /** Undefined where it is known to be empty. */
  queue: Queue | undefined;
  receipt: ReceiptKey | undefined;
}

/** Claims of one queue pick together, or they would all race for the same run. */
interface Picker {
  batcher: Batcher<string[], string | undefined>;
  claims: number;
}

/** Finds queued runs for claims, with few queries however many claims come at once. */
@Injectable()
export class QueuePicks {
  /** Runs that a claim in this process has picked, and that the others therefore pass over. */
  private readonly picked = new Set<string>();
  private readonly pickers = new Map<unknown, Picker>();
  private readonly looks = new Batcher((looks: Look[]) => this.lookForAll(looks), {
    concurrent: 2,
    weight: 500,
  });

  constructor(
    private readonly database: Database,
    private readonly lists: RunLists,
  ) {}

  /** What there may be for a claim. An idle worker's nearly always has nothing. */
  look(
    queue: Queue,
    receipt: ReceiptKey | undefined,
    isEmpty: boolean,
  ): Promise<{ hasRuns: boolean; isRetry: boolean }> {
    return this.looks.add(queue.tenant, { queue: isEmpty ? undefined : queue, receipt });
  }

  /** The longest-queued run that no other claim here has picked. The caller must `release` it. */
  async pick(queue: Queue, missed: string[]): Promise<string | undefined> {
    const key = queueKey(queue);
    const picker = this.pickers.get(key) ?? {
      batcher: new Batcher((claims: string[][]) => this.pickForAll(queue, claims), {
        concurrent: 1,
        weight: 100,
      }),
      claims: 0,
    };
    this.pickers.set(key, picker);
    picker.claims++;
    try {
      return await picker.batcher.add(key, missed);
    } finally {
      if (--picker.claims === 0) this.pickers.delete(key);
    }
  }

  /** Picks a run that is known already. */
  reserve(runId: string): void {
    this.picked.add(runId);
  }

  release(runId: string): void {
    this.picked.delete(runId);
  }

  private async lookForAll(looks: Look[]) {
    const [newest, retries] = await Promise.all([
      newestQueued(
        this.database,
        looks.flatMap(({ queue }) => queue ?? []),
      ),
      findRetries(
        this.database,
        looks.map(({ receipt }) => receipt),
      ),
    ]);
    return looks.map(({ queue }, at) => ({
      hasRuns: queue !== undefined && newest.has(queue),
      isRetry: retries[at] === true,
    }));
  }

  /** @param claims the runs that each has missed. Each learns of the others', and so will look again too. */
  private async pickForAll(queue: Queue, claims: string[][]): Promise<string[]> {
    const missed = [...new Set(claims.flat())];
    for (const own of claims) own.splice(0, Infinity, ...missed);
    const found = new Set<string>();
    for (let cursor: string | null | undefined; cursor !== null && found.size < claims.length;) {
      const page = await this.lists.queued(queue, [...this.picked, ...missed], {
        cursor,
        limit: claims.length - found.size,
      });
      for (const runId of page.items) found.add(runId);
      cursor = page.next_cursor;
    }
    // Claims with another reach may have picked some meanwhile. They are still worth a try.
    for (const runId of found) this.picked.add(runId);
    return [...found];
  }
}
