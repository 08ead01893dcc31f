import { Injectable } from '@nestjs/common';
import { Database } from '../../database/database.js';
import { sqlState, UNIQUE_VIOLATION } from '../../database/failures.js';
import { AlreadyClaimedError, RunFinishedError, RunNotFoundError } from '../../domain/errors.js';
import type { Reach } from '../../domain/reach.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import type { Claim } from '../../domain/wire.js';
import { claimedPause } from '../../views/pause-views.js';
import type { Queue } from '../reads/claimable.js';
import { readPauseWithCheckpoint } from '../reads/pause-queries.js';
import { RunLists } from '../reads/run-lists.js';
import { RunQueries } from '../reads/run-queries.js';
import { findReceipt, type ReceiptKey } from './receipts.js';
import { RunTransactions, type Target, type Written } from './run-transactions.js';
import { claim } from './transitions.js';

/** Rolls the transaction back, so that an attempt that claimed nothing leaves no receipt. */
class StillPaused extends Error {}

/** One attempt at a claim. The run's lock makes exactly one claimer win. */
@Injectable()
export class Claims {
  /** Runs that a claim in this process has picked from a queue, and that the others therefore pass over. */
  private readonly picked = new Set<string>();

  constructor(
    private readonly database: Database,
    private readonly transactions: RunTransactions,
    private readonly lists: RunLists,
    private readonly runs: RunQueries,
  ) {}

  async claimRun(target: Target, leaseS: number | undefined): Promise<Claim | null> {
    try {
      const written = await this.transactions.change(target, async (run) => {
        if (!(await claim(run, leaseS))) throw new StillPaused();
      });
      return await this.present(written);
    } catch (error) {
      if (error instanceof StillPaused) return null;
      throw error;
    }
  }

  claimNext(
    queue: Queue,
    leaseS: number | undefined,
    receipt: ReceiptKey | undefined,
  ): Promise<Claim | null> {
    const attempt = () => this.claimFirstFree(queue, leaseS, receipt);
    // A retry waits for its twin, which may be about to leave the receipt.
    return receipt ? this.database.inTurn(receipt.keyHash.toString('hex'), attempt) : attempt();
  }

  private async claimFirstFree(
    queue: Queue,
    leaseS: number | undefined,
    receipt: ReceiptKey | undefined,
  ): Promise<Claim | null> {
    const { tenant, reach } = queue;
    const lost: string[] = [];
    for (let runId; (runId = await this.pick(queue, lost)); lost.push(runId)) {
      const won = await this.claimPicked({ tenant, runId, receipt }, leaseS);
      if (won) return won.run.run_id === runId ? won : this.ifStillReached(tenant, reach, won);
    }
    const replay = await findReceipt<Written>(this.database, undefined, receipt);
    return replay ? this.ifStillReached(tenant, reach, await this.present(replay)) : null;
  }

  /** Claims of one queue pick in turn, or they would all race for the same run. */
  private pick({ tenant, reach, agentName }: Queue, lost: string[]): Promise<string | undefined> {
    return this.database.inTurn(JSON.stringify([tenant, agentName]), async () => {
      for (let cursor: string | null | undefined; cursor !== null;) {
        const page = await this.lists.queued(tenant, reach, agentName, [...this.picked, ...lost], {
          cursor,
          limit: 1,
        });
        const [runId] = page.items;
        if (runId !== undefined) {
          this.picked.add(runId);
          return runId;
        }
        cursor = page.next_cursor;
      }
      return undefined;
    });
  }

  private claimPicked(target: Target, leaseS: number | undefined): Promise<Claim | null> {
    return this.claimRun(target, leaseS)
      .catch(ignoreLostRace)
      .finally(() => this.picked.delete(target.runId));
  }

  private async ifStillReached(tenant: TenantFilter, reach: Reach, replayed: Claim): Promise<Claim> {
    await this.runs.getReached(tenant, replayed.run.run_id, reach);
    return replayed;
  }

  private async present({ run, lastPauseId, leaseS }: Written): Promise<Claim> {
    return {
      run,
      pause: claimedPause(...(await readPauseWithCheckpoint(this.database, lastPauseId))),
      lease_s: leaseS,
    };
  }
}

/** Someone else took the run, or a twin of this request took another and left the receipt. */
function ignoreLostRace(error: unknown): null {
  const lost = [AlreadyClaimedError, RunFinishedError, RunNotFoundError].some(
    (kind) => error instanceof kind,
  );
  if (lost || sqlState(error) === UNIQUE_VIOLATION) return null;
  throw error;
}
