import { Injectable } from '@nestjs/common';
import { Database, type Session } from '../../database/database.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import type { Run } from '../../domain/wire.js';
import { ChangeBus } from '../change-bus.js';
import { toRun } from '../rows/run-row.js';
import { LockedRun } from './locked-run.js';
import { findReceipt, saveReceipt, type ReceiptKey } from './receipts.js';

/** The run that a write is aimed at, and the write's idempotency key. */
export interface Target {
  tenant: TenantFilter;
  runId: string;
  receipt?: ReceiptKey;
}

/** The run as a write left it. A receipt holds this, so that a retry is answered as the first request was. */
export interface Written {
  run: Run;
  lastPauseId: string | null;
  leaseS: number | null;
}

/** Every lifecycle write goes this way: lock, replay or change, save, commit, and only then announce. */
@Injectable()
export class RunTransactions {
  constructor(
    private readonly database: Database,
    private readonly bus: ChangeBus,
  ) {}

  change(
    { tenant, runId, receipt }: Target,
    apply: (run: LockedRun) => void | Promise<void>,
  ): Promise<Written> {
    const work = async (session: Session): Promise<[LockedRun, Written]> => {
      const run = await LockedRun.lock(session, tenant, runId);
      const replay = await findReceipt<Written>(session, runId, receipt);
      if (replay) return [run, replay];
      await apply(run);
      await run.save();
      const written = { run: toRun(run.row), lastPauseId: run.row.last_pause_id, leaseS: run.row.lease_s };
      if (receipt) await saveReceipt(session, runId, receipt, written);
      return [run, written];
    };
    return this.database.inTurn(runId, () => this.commit(work));
  }

  async commit<Result>(
    work: (session: Session) => Promise<[LockedRun | undefined, Result]>,
  ): Promise<Result> {
    const [run, result] = await this.database.transaction(work);
    if (run?.accessChanged) this.bus.accessChanges$.next(run.row.id);
    if (run?.events.length)
      this.bus.committed({
        runId: run.row.id,
        events: run.events,
        status: run.row.status,
        activePause: run.openedPause,
      });
    return result;
  }
}
