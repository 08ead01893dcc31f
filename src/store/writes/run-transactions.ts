import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { Database, type Session } from '../../database/database.js';
import type { TenantFilter } from '../../domain/tenant-scope.js';
import { activePause, type Snapshot, type Transition } from '../../runs/rules/snapshot.js';
import { assertClaimHeld } from '../../runs/rules/status.js';
import type { Run } from '../../wire.js';
import { ChangeBus } from '../change-bus.js';
import { toRun } from '../rows/run-row.js';
import { lockRun, lockRuns, type Lock } from './lock-runs.js';
import { findReceipt, saveReceipt, type ReceiptKey } from './receipts.js';
import { changesAccess, saveRuns, type Change } from './save-runs.js';

/** Each may bring a pause of 1 MiB with it. */
const DESCENDANTS_PER_STATEMENT = 100;

/** The run that a write is aimed at, with the write's idempotency key and the claim that it is made under. */
export interface Target {
  tenant: TenantFilter;
  runId: string;
  receipt?: ReceiptKey;
  claimId?: string;
}

/** The run as a write left it. A receipt holds this, so that a retry is answered as the first request was. */
export interface Written {
  run: Run;
  lastPauseId: string | null;
  leaseS: number | null;
  /** Absent from the receipts of storage format 1. */
  claimId?: string | null;
}

export interface Outcome {
  written: Written;
  /** The run as it stands now, which for a retry can be later than `written`. */
  current: Snapshot;
}

/** Writes changed runs, to be announced once the transaction has committed. */
export type Save = (changes: Change[]) => Promise<void>;

/**
 * Every lifecycle write goes this way: lock, replay or change, save, commit, and only then announce. A retry, too, is
 * answered after a commit. Taking the lock writes to the log, so that commit waits for any synchronous standby, which
 * thereby confirms the first attempt.
 */
@Injectable()
export class RunTransactions {
  constructor(
    private readonly database: Database,
    private readonly bus: ChangeBus,
  ) {}

  /** `ofDescendants` is applied to the run's children, to theirs and so on, in the same commit. */
  change(target: Target, transition: Transition, ofDescendants?: Transition): Promise<Outcome> {
    const lock = ofDescendants ? 'againstChildren' : 'wait';
    return this.database.exclusively(target.runId, () => this.apply(target, lock, transition, ofDescendants));
  }

  /** Does not wait for a run that is locked: that is `RunNotFoundError`. */
  changeIfFree(target: Target, transition: Transition): Promise<Outcome> {
    return this.apply(target, 'skip', transition);
  }

  async commit<Result>(work: (session: Session, save: Save) => Promise<Result>): Promise<Result> {
    const announcements: (() => void)[] = [];
    const result = await this.database.transaction((session) =>
      work(session, (changes) => {
        announcements.push(...changes.map((change) => this.announcement(change)));
        return saveRuns(session, changes);
      }),
    );
    for (const announce of announcements) announce();
    return result;
  }

  private apply(target: Target, lock: Lock, transition: Transition, ofDescendants?: Transition) {
    const { tenant, runId, receipt, claimId } = target;
    return this.commit(async (session, save): Promise<Outcome> => {
      const before = await lockRun(session, tenant, runId, lock);
      const replay = await findReceipt<Written>(session, runId, receipt);
      if (replay) return { written: replay, current: before };

      assertClaimHeld(before.run, claimId);
      const after = transition(before);
      await save([{ before, after }]);
      if (ofDescendants) await changeDescendants(session, save, runId, ofDescendants);
      const { last_pause_id, lease_s, claim_id } = after.run;
      const written = {
        run: toRun(after.run),
        lastPauseId: last_pause_id,
        leaseS: lease_s,
        claimId: claim_id,
      };
      if (receipt) await saveReceipt(session, runId, receipt, written);
      return { written, current: after };
    });
  }

  /** Holds on to no more of the change than it announces. */
  private announcement(change: Change): () => void {
    const { id: runId, status } = change.after.run;
    const commit = {
      runId,
      events: [...change.after.events],
      status,
      activePause: activePause(change.after),
    };
    return this.bus.changed.bind(this.bus, commit, changesAccess(change));
  }
}

/**
 * A generation is listed only once its parents are locked, so no child slips in. Every caller locks by generation and
 * then by id, so two that meet in one family cannot deadlock.
 */
async function changeDescendants(session: Session, save: Save, runId: string, transition: Transition) {
  for (let generation = [runId]; generation.length > 0;) {
    const children = await session.rows<{ id: string }>(
      sql`SELECT id FROM runfeed.runs WHERE parent_run_id = ANY(${generation}::uuid[]) ORDER BY id`,
    );
    generation = children.map(({ id }) => id);
    for (let at = 0; at < generation.length; at += DESCENDANTS_PER_STATEMENT) {
      const ids = generation.slice(at, at + DESCENDANTS_PER_STATEMENT);
      const locked = await lockRuns(session, sql`r.id = ANY(${ids}::uuid[])`, 'againstChildren');
      await save(locked.map((before) => ({ before, after: transition(before) })));
    }
  }
}
