import { Injectable } from '@nestjs/common';
import { Database } from '../../database/database.js';
import { sqlState, UNIQUE_VIOLATION } from '../../database/failures.js';
import { AlreadyClaimedError, RunFinishedError, RunNotFoundError } from '../../domain/errors.js';
import type { Reach } from '../../domain/reach.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import type { Claim } from '../../domain/wire.js';
import { claimedPause } from '../../views/pause-views.js';
import { readPauseWithCheckpoint } from '../reads/pause-queries.js';
import { RunLists } from '../reads/run-lists.js';
import { RunQueries } from '../reads/run-queries.js';
import { findReceipt, type ReceiptKey } from './receipts.js';
import { RunTransactions, type Target, type Written } from './run-transactions.js';
import { claim } from './transitions.js';

/** Enough that a claimer who loses a few races still has a run to try. */
const CANDIDATES = 8;

/** Rolls the transaction back, so that an attempt that claimed nothing leaves no receipt. */
class StillPaused extends Error {}

export interface Queue {
  tenant: TenantFilter;
  reach: Reach;
  agentName: string;
}

/** One attempt at a claim. The run's lock makes exactly one claimer win. */
@Injectable()
export class Claims {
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

  async claimNext(
    { tenant, reach, agentName }: Queue,
    leaseS: number | undefined,
    receipt: ReceiptKey | undefined,
  ): Promise<Claim | null> {
    let cursor: string | undefined;
    do {
      const page = await this.lists.queued(tenant, reach, agentName, { cursor, limit: CANDIDATES });
      for (const runId of page.items) {
        const won = await this.claimRun({ tenant, runId, receipt }, leaseS).catch(ignoreLostRace);
        if (won) return won.run.run_id === runId ? won : this.ifStillReached(tenant, reach, won);
      }
      cursor = page.next_cursor ?? undefined;
    } while (cursor !== undefined);

    const replay = await findReceipt<Written>(this.database, undefined, receipt);
    return replay ? this.ifStillReached(tenant, reach, await this.present(replay)) : null;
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
