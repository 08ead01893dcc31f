import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { v7 as uuidv7 } from 'uuid';
import { Database, type Session } from '../../database/database.js';
import { DURABLE_COMMIT } from '../../database/durable-commit.js';
import { inTenant } from '../../database/tenant-sql.js';
import type { Actor } from '../../domain/reach.js';
import type { PauseRequest } from '../../pauses/pauses.dto.js';
import { openPause } from '../../pauses/rules/pause-transitions.js';
import type { StoredPause } from '../../pauses/rules/stored-pause.js';
import { cancelRun, finishRun, setAccess } from '../../runs/rules/run-transitions.js';
import type { Transition } from '../../runs/rules/snapshot.js';
import { assertClaimHeld, assertRunning } from '../../runs/rules/status.js';
import type { AccessRequest, FinishRequest, Heartbeat, Run } from '../../runs/runs.dto.js';
import { readPause } from '../reads/pause-queries.js';
import { lockRun } from './lock-runs.js';
import { RunTransactions, type Target } from './run-transactions.js';

/** The writes to an existing run, apart from appends, answers and claims. */
@Injectable()
export class RunWrites {
  constructor(
    private readonly database: Database,
    private readonly transactions: RunTransactions,
  ) {}

  async pause(target: Target, request: PauseRequest, actor: Actor): Promise<StoredPause> {
    const { written, current } = await this.transactions.change(target, (run) =>
      openPause(run, uuidv7(), request, actor),
    );
    return current.pause?.pause_id === written.lastPauseId
      ? current.pause
      : readPause(this.database, written.lastPauseId);
  }

  /** A worker that ends its run as cancelled cancels its descendants too. */
  finish(target: Target, request: FinishRequest, actor: Actor): Promise<Run> {
    const ofDescendants: Transition | undefined =
      request.status === 'cancelled' ? (run) => cancelRun(run, false, actor) : undefined;
    return this.change(target, (run) => finishRun(run, request, actor), ofDescendants);
  }

  cancel(target: Target, force: boolean, actor: Actor): Promise<Run> {
    const transition: Transition = (run) => cancelRun(run, force, actor);
    return this.change(target, transition, transition);
  }

  setAccess(target: Target, request: AccessRequest, holder: string | undefined): Promise<Run> {
    return this.change(target, (run) => setAccess(run, request, holder));
  }

  async heartbeat({ tenant, runId, claimId }: Target): Promise<Heartbeat> {
    const renew = sql`
      UPDATE runfeed.runs SET seen_at = clock_timestamp() WHERE id = (
        SELECT r.id FROM runfeed.runs r WHERE r.id = ${runId} AND ${inTenant(tenant)} AND r.status = 'running'
          AND ${claimId === undefined ? sql`true` : sql`r.claim_id = ${claimId}`}
        FOR NO KEY UPDATE SKIP LOCKED
      ) RETURNING cancel_requested, ${DURABLE_COMMIT}`;
    const [renewed] = await this.database.rows<Heartbeat>(renew);
    if (renewed) return { cancel_requested: renewed.cancel_requested };
    // The run is locked, or not this worker's.
    const renewLocked = async (session: Session) => {
      const { run } = await lockRun(session, tenant, runId);
      assertClaimHeld(run, claimId);
      assertRunning(run.status);
      await session.rows(renew);
      return { cancel_requested: run.cancel_requested };
    };
    return this.database.exclusively(runId, () => this.database.transaction(renewLocked));
  }

  private async change(target: Target, transition: Transition, ofDescendants?: Transition): Promise<Run> {
    return (await this.transactions.change(target, transition, ofDescendants)).written.run;
  }
}
