import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { claimRun } from '../../claims/rules/claim-transitions.js';
import { answeredCalls, claimedPause } from '../../claims/rules/claimed-pause.js';
import { Progress } from '../../claims/rules/progress.js';
import { Database } from '../../database/database.js';
import { sqlState, UNIQUE_VIOLATION } from '../../database/failures.js';
import {
  AlreadyClaimedError,
  ClaimLostError,
  ResumableRequiredError,
  RunFinishedError,
  RunNotFoundError,
  RunNotRunningError,
} from '../../domain/errors.js';
import { JsonText } from '../../domain/json.js';
import { assertNotGuestOf } from '../../domain/reach.js';
import type { StoredTenant } from '../../domain/tenant-scope.js';
import type { Claim, ClaimRequest } from '../../wire.js';
import { forCaller, type TextOptions } from '../call-options.js';
import type { Queue } from '../reads/claimable.js';
import { readHandover, readProgress } from '../reads/handover.js';
import { RunQueries } from '../reads/run-queries.js';
import { QueuePicks } from './queue-picks.js';
import { findReceipt, type ReceiptKey } from './receipts.js';
import { RunTransactions, type Outcome, type Target, type Written } from './run-transactions.js';

/** Most locks last a moment, so a claim that won nothing but met one looks again after each of these. */
const LOOK_AGAIN_MS = [10, 40, 150];

/** What a line of waiting claims knows of its queue, which spares an attempt its search. */
export interface QueueNews {
  /** It was empty until this run was queued. */
  offered?: string;
  isEmpty?: boolean;
}

/** One attempt at a claim. The run's lock makes exactly one claimer win. */
@Injectable()
export class Claims {
  constructor(
    private readonly database: Database,
    private readonly transactions: RunTransactions,
    private readonly picks: QueuePicks,
    private readonly runs: RunQueries,
  ) {}

  /** Null while the run is still paused. */
  async claimRun(target: Target, request: ClaimRequest): Promise<Claim | null> {
    try {
      return await this.toClaim(
        await this.transactions.change(target, (run) => claimRun(run, randomUUID(), request)),
      );
    } catch (error) {
      if (error instanceof RunNotRunningError) return null;
      throw error;
    }
  }

  claimNext(
    queue: Queue,
    request: ClaimRequest,
    receipt: ReceiptKey | undefined,
    { offered, isEmpty = false }: QueueNews,
  ): Promise<Claim | null> {
    const attempt = async () => {
      if (offered) {
        this.picks.reserve(offered);
        return this.claimPicked(queue, offered, request, receipt);
      }
      for (let looks = 0; ; looks++) {
        const missed: string[] = [];
        const { isRetry, hasRuns } = await this.picks.look(queue, receipt, isEmpty);
        let won = isRetry ? await this.replay(queue, receipt) : null;
        if (hasRuns) won ??= await this.claimFirstFree(queue, request, receipt, missed);
        if (won || missed.length === 0 || looks === LOOK_AGAIN_MS.length) return won;
        await sleep(LOOK_AGAIN_MS[looks]);
      }
    };
    // A retry waits for its twin, which may be about to leave the receipt.
    return receipt ? this.database.exclusively(receipt.keyHash.toString('hex'), attempt) : attempt();
  }

  private async replay({ tenant, reach }: Queue, receipt: ReceiptKey | undefined): Promise<Claim | null> {
    const runId = (await findReceipt<Written>(this.database.writing(tenant), undefined, receipt))?.run.run_id;
    if (runId === undefined) return null;
    assertNotGuestOf(await this.runs.getReached(tenant, runId, reach), reach);
    return this.claimRun({ tenant, runId, receipt }, {});
  }

  /** Passes over a run that is locked or has just been taken, and adds it to `missed`. */
  private async claimFirstFree(
    queue: Queue,
    request: ClaimRequest,
    receipt: ReceiptKey | undefined,
    missed: string[],
  ): Promise<Claim | null> {
    for (let runId; (runId = await this.picks.pick(queue, missed)); missed.push(runId)) {
      const claim = await this.claimPicked(queue, runId, request, receipt);
      if (claim) return claim;
    }
    return null;
  }

  private async claimPicked(
    queue: Queue,
    runId: string,
    request: ClaimRequest,
    receipt: ReceiptKey | undefined,
  ): Promise<Claim | null> {
    const outcome = await this.transactions
      .changeIfFree({ tenant: queue.tenant, runId, receipt }, (run) => claimRun(run, randomUUID(), request))
      .catch(ignoreLostRace)
      .finally(() => this.picks.release(runId));
    if (outcome?.written.run.run_id === runId) return this.toClaim(outcome);
    // A twin of this request, on another instance, may have won another run.
    return outcome && this.replay(queue, receipt);
  }

  /** A retry gets the answer only while its claim holds: the approved action may have run since. */
  private async toClaim({ written, current }: Outcome): Promise<Claim> {
    const [{ run, lastPauseId, leaseS }, { run: now }] = [written, current];
    const claimId =
      written.claimId ?? (lastPauseId === now.last_pause_id && !now.handed_on ? now.claim_id : null);
    if (claimId === null || claimId !== now.claim_id)
      throw new ClaimLostError(undefined, { runStatus: now.status });

    const lane = this.database.writing(now.tenant as StoredTenant);
    const { input, checkpoint: text, pause } = await readHandover(lane, current);
    const [calls, checkpoint] = [pause ? answeredCalls(pause) : [], new JsonText(text)];
    const mayHaveRun = now.handed_on || now.last_sequence_index > run.last_sequence_index;
    const tracked = mayHaveRun ? await readProgress(lane, now, calls) : new Progress(calls).calls;
    return {
      claim_id: claimId,
      run,
      attempt: run.attempt,
      input: new JsonText(input),
      checkpoint,
      pause: pause ? claimedPause(pause, tracked, now.is_pause_checkpoint ? checkpoint : null) : null,
      lease_s: leaseS,
    };
  }
}

/** Someone else holds the run or took it, or a twin of this request took another and left the receipt. */
function ignoreLostRace(error: unknown): null {
  const lost = [
    AlreadyClaimedError,
    RunFinishedError,
    RunNotFoundError,
    RunNotRunningError,
    ResumableRequiredError,
  ].some((kind) => error instanceof kind);
  if (lost || sqlState(error) === UNIQUE_VIOLATION) return null;
  throw error;
}

/** A claim is made with its free-form JSON still as text. */
export function claimForCaller(claim: Claim, options: TextOptions): Claim {
  const { pause } = claim;
  claim.input = forCaller(claim.input, options);
  claim.checkpoint = forCaller(claim.checkpoint, options);
  if (pause) pause.checkpoint &&= claim.checkpoint;
  for (const call of pause?.tool_calls ?? []) call.recorded &&= forCaller(call.recorded, options);
  return claim;
}
