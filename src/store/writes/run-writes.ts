import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { Database, type Session } from '../../database/database.js';
import type { PauseRequest } from '../../domain/arguments/pauses.js';
import type { AccessRequest, FinishRequest } from '../../domain/arguments/runs.js';
import { ForbiddenError } from '../../domain/errors.js';
import type { StoredPause } from '../../domain/pauses.js';
import type { Actor } from '../../domain/reach.js';
import { assertRunning } from '../../domain/status.js';
import type { Heartbeat, Run } from '../../domain/wire.js';
import { readPause } from '../reads/pause-queries.js';
import { inTenant } from '../rows/run-row.js';
import { LockedRun } from './locked-run.js';
import { RunTransactions, type Target } from './run-transactions.js';
import { cancel, end, openPause } from './transitions.js';

/** The writes to an existing run, apart from appends, answers and claims. */
@Injectable()
export class RunWrites {
  constructor(
    private readonly database: Database,
    private readonly transactions: RunTransactions,
  ) {}

  async pause(target: Target, request: PauseRequest): Promise<StoredPause> {
    let opened: StoredPause | undefined;
    const { lastPauseId } = await this.transactions.change(target, async (run) => {
      await openPause(run, request);
      opened = run.openedPause;
    });
    return opened ?? readPause(this.database, lastPauseId);
  }

  async finish(target: Target, { status, output, error }: FinishRequest): Promise<Run> {
    const { run } = await this.transactions.change(target, (locked) => {
      assertRunning(locked.row.status);
      end(locked, status, { output, error });
    });
    return run;
  }

  async cancel(target: Target, force: boolean, actor: Actor): Promise<Run> {
    return (await this.transactions.change(target, (run) => cancel(run, force, actor))).run;
  }

  async setAccess(
    target: Target,
    { owner_id, shared_with }: AccessRequest,
    holder: string | undefined,
  ): Promise<Run> {
    const { run } = await this.transactions.change(target, (locked) => {
      if (holder !== undefined && holder !== locked.row.owner_id && holder !== locked.row.created_by) {
        throw new ForbiddenError(
          "Only the run's owner, its creator or a holder of runs:all can change who reaches it.",
        );
      }
      locked.setAccess(owner_id, shared_with);
    });
    return run;
  }

  async heartbeat({ tenant, runId }: Target): Promise<Heartbeat> {
    const renew = sql`
      UPDATE runfeed.runs SET seen_at = clock_timestamp() WHERE id = (
        SELECT r.id FROM runfeed.runs r WHERE r.id = ${runId} AND ${inTenant(tenant)} AND r.status = 'running'
        FOR NO KEY UPDATE SKIP LOCKED
      ) RETURNING cancel_requested`;
    const [renewed] = await this.database.rows<Heartbeat>(renew);
    if (renewed) return renewed;
    // The run is locked, or not running.
    const judge = async (session: Session) => {
      assertRunning((await LockedRun.lock(session, tenant, runId)).row.status);
      return ((await session.rows(renew)) as [Heartbeat])[0];
    };
    return this.database.inTurn(runId, () => this.database.transaction(judge));
  }
}
