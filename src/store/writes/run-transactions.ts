import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { Batcher } from '../../concurrency/batcher.js';
import { DatabaseClock } from '../../database/clock.js';
import { Database, type Session, type Transactional } from '../../database/database.js';
import { hasRolledBack } from '../../database/failures.js';
import { SHARED_WRITE_BYTES } from '../../database/lane.js';
import { InternalError, RunfeedError, RunNotFoundError, UnavailableError } from '../../domain/errors.js';
import { MIB } from '../../domain/limits.js';
import { isInTenant, type StoredTenant, type TenantFilter } from '../../domain/tenant-scope.js';
import { Allowlist } from '../../events/rules/allowlist.js';
import { activePause, type Snapshot, type Transition } from '../../runs/rules/snapshot.js';
import { assertClaimHeld, isTerminal } from '../../runs/rules/status.js';
import type { StoredRun } from '../../runs/run.entity.js';
import type { Run } from '../../wire.js';
import { ChangeBus } from '../change-bus.js';
import { SIZED_RUN, takeBatch, type SizedRun } from '../rows/run-batch.js';
import { toRun } from '../rows/run-row.js';
import { lockRun, lockRuns, peekAtRuns, type Lock, type Versioned } from './read-snapshots.js';
import { findReceipt, type ReceiptKey } from './receipts.js';
import {
  bulkOf,
  changesAccess,
  encodeChange,
  saveRuns,
  type Change,
  type EncodedChange,
} from './save-runs.js';
import { SavedRuns } from './saved-runs.js';

/** Of a larger commit, followers and waiting claims learn the rest by polling. */
const MAX_ANNOUNCED = 10_000;

/** The run that a write is aimed at, with the write's idempotency key and the claim that it is made under. */
export interface Target {
  tenant: TenantFilter;
  runId: string;
  receipt?: ReceiptKey;
  /** If so, it is fenced by `claimId`. */
  isByWorker?: boolean;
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

/** A new run that is about to be saved. */
interface Draft {
  change: Change;
  saved: Promise<boolean>;
}

/** Writes changed runs, to be announced once the transaction has committed. Says whether all were saved. */
export type Save = (changes: Change[]) => Promise<boolean>;

/**
 * Every lifecycle write goes this way: read, change, save, commit, and only then announce. At first it takes no lock, and
 * shares its read and its save with other runs' writes; a run that was just saved here needs no read. If the run has changed
 * in between, or the write is a retry, it goes again under the run's lock. Taking that writes to the log, so a retry too is
 * answered after a commit that has waited for any synchronous standby.
 */
@Injectable()
export class RunTransactions {
  private readonly drafts = new Map<string, Draft>();
  private readonly reads = new Batcher((targets: Target[]) => peekAtRuns(this.database, targets), {
    concurrent: 2,
    weight: 250,
  });
  private readonly saves = new Batcher((changes: EncodedChange[]) => saveRuns(this.database, changes), {
    concurrent: 2,
    weight: MIB / 2,
    // Less would split a bulk request, which waits for all its entries anyway.
    burst: 48,
  });

  constructor(
    private readonly database: Database,
    private readonly bus: ChangeBus,
    private readonly savedRuns: SavedRuns,
    private readonly clock: DatabaseClock,
    private readonly allowlist: Allowlist,
  ) {}

  /** `ofDescendants` is applied to the run's children, to theirs and so on, in the same commit. */
  change(target: Target, transition: Transition, ofDescendants?: Transition): Promise<Outcome> {
    return this.database.exclusively(target.runId, async () =>
      ofDescendants
        ? this.applyLocked(target, 'againstChildren', transition, ofDescendants)
        : ((await this.applyShared(target, transition)) ?? this.applyLocked(target, 'wait', transition)),
    );
  }

  /** Does not wait for a run that is locked: that is `RunNotFoundError`. */
  changeIfFree(target: Target, transition: Transition): Promise<Outcome> {
    const draft = this.drafts.get(target.runId);
    if (draft) return this.applyToDraft(target, draft, transition);
    return this.applyShared(target, transition).then(
      (outcome) => outcome ?? this.applyLocked(target, 'skip', transition),
    );
  }

  /**
   * Saves a new run in a shared statement, unless its request id is taken.
   * @param offer if the run is claimed before this resolves, the two changes are saved as one.
   */
  insert(change: Change, offer: Promise<unknown> | undefined): Promise<boolean> {
    if (!offer) return this.saveShared(change);
    const { id } = change.after.run;
    const saved: Promise<boolean> = offer.then(() => {
      this.drafts.delete(id);
      return this.saveShared(draft.change);
    });
    const draft: Draft = { change, saved };
    this.drafts.set(id, draft);
    return saved;
  }

  async commit<Result>(
    database: Transactional,
    work: (session: Session, save: Save) => Promise<Result>,
  ): Promise<Result> {
    const announcements: (() => void)[] = [];
    const result = await database.transaction((session) =>
      work(session, async (all) => {
        const changes = all.filter(({ before, after, receipt }) => before !== after || receipt);
        for (const { after } of changes) this.savedRuns.forget(after.run.id);
        const isSaved =
          changes.length === 0 || (await saveRuns(session, changes.map(encodeChange))).every(Boolean);
        if (isSaved)
          announcements.push(
            ...changes
              .slice(0, MAX_ANNOUNCED - announcements.length)
              .map((change) => this.announcement(change)),
          );
        // A locked run cannot have changed.
        else if (changes.some(({ before }) => before)) throw new InternalError();
        return isSaved;
      }),
    );
    for (const announce of announcements) announce();
    return result;
  }

  private async applyToDraft(target: Target, draft: Draft, transition: Transition): Promise<Outcome> {
    const { after, unread } = draft.change;
    if (!isInTenant(target.tenant, after.run.tenant)) throw new RunNotFoundError();
    const { change, outcome } = this.apply(target, { ...after, version: '' }, transition);
    draft.change = { ...change, before: undefined, unread };
    this.drafts.delete(target.runId);
    if (!(await draft.saved)) throw new RunNotFoundError();
    return outcome;
  }

  private async applyShared(target: Target, transition: Transition): Promise<Outcome | undefined> {
    const attempt = async (before: Versioned | undefined) => {
      if (!before || !isInTenant(target.tenant, before.run.tenant)) return undefined;
      const { change, outcome } = this.apply(target, before, transition);
      return (await this.saveShared(change)) ? outcome : undefined;
    };
    const guess = this.savedRuns.take(target.runId, await this.clock.now());
    // A refusal counts only if it was made from a read.
    const guessed = await attempt(guess).catch((error: unknown) => {
      if (!(error instanceof RunfeedError) || error instanceof UnavailableError) throw error;
    });
    return guessed ?? attempt(await this.reads.add(target.tenant, target));
  }

  private async saveShared(change: Change): Promise<boolean> {
    const tenant = change.after.run.tenant as StoredTenant;
    const isLarge = bulkOf(change) > SHARED_WRITE_BYTES;
    const saving = isLarge ? this.saveAlone(tenant, change) : this.saveWithOthers(tenant, change);
    const version = await saving.catch((error: unknown) => {
      if (!hasRolledBack(error)) throw error;
    });
    if (!version) return false;
    this.announcement(change)();
    if (!isLarge) this.savedRuns.keep(change.after, version);
    return true;
  }

  private saveWithOthers(tenant: StoredTenant, change: Change): Promise<string | undefined> {
    const encoded = encodeChange(change);
    return this.saves.add(tenant, encoded, encoded.bytes);
  }

  private async saveAlone(tenant: StoredTenant, change: Change): Promise<string | undefined> {
    const [version] = await this.database
      .writing(tenant)
      .together((queries) => saveRuns(queries, [encodeChange(change)]));
    return version;
  }

  private applyLocked(target: Target, lock: Lock, transition: Transition, ofDescendants?: Transition) {
    const { tenant, runId, receipt } = target;
    return this.commit(this.database.writing(tenant), async (session, save): Promise<Outcome> => {
      const before = await lockRun(session, tenant, runId, lock);
      const replay = await findReceipt<Written>(session, runId, receipt);
      if (replay)
        return { written: { ...replay, run: completed(replay.run, this.show(before.run)) }, current: before };
      const { change, outcome } = this.apply(target, before, transition);
      await save([change]);
      if (ofDescendants) await changeDescendants(session, save, runId, ofDescendants);
      return outcome;
    });
  }

  private apply({ claimId, receipt, isByWorker }: Target, before: Versioned, transition: Transition) {
    if (isByWorker) assertClaimHeld(before.run, claimId);
    const after = transition(before);
    const { last_pause_id, lease_s, claim_id } = after.run;
    const written = {
      run: this.show(after.run),
      lastPauseId: last_pause_id,
      leaseS: lease_s,
      claimId: claim_id,
    };
    const change = { before, after, isByWorker, receipt: receipt && { key: receipt, result: written } };
    return { change, outcome: { written, current: after } };
  }

  private show(run: StoredRun): Run {
    return toRun(run, this.allowlist.usageFigures);
  }

  /** Holds on to no more of the change than it announces. */
  private announcement(change: Change): () => void {
    const { id: runId, status } = change.after.run;
    const commit = {
      runId,
      events: [...change.after.events],
      status,
      activePause: activePause(change.after),
      queued: status === 'queued' ? change.after.run : undefined,
      declaresTools: change.after.tools !== undefined,
    };
    return this.bus.changed.bind(this.bus, commit, changesAccess(change));
  }
}

/** The run in a receipt of storage format 1 lacks the fields that came later. */
function completed(receipted: Run, current: Run): Run {
  const ending = isTerminal(receipted.status) ? {} : { finished_at: null, failure_reason: null };
  return { ...current, ...ending, ...receipted };
}

/**
 * A generation is listed only once its parents are locked, so no child slips in. Every caller locks by generation and
 * then by id, so two that meet in one family cannot deadlock.
 */
async function changeDescendants(session: Session, save: Save, runId: string, transition: Transition) {
  for (let generation = [runId]; generation.length > 0;) {
    const children = await session.rows<SizedRun>(
      sql`SELECT ${SIZED_RUN} FROM runfeed.runs r WHERE parent_run_id = ANY(${generation}::uuid[]) ORDER BY id DESC`,
    );
    generation = children.map(({ id }) => id);
    while (children.length > 0) {
      const ids = takeBatch(() => children.pop());
      const locked = await lockRuns(session, sql`r.id = ANY(${ids}::uuid[])`, 'againstChildren');
      await save(locked.map((before) => ({ before, after: transition(before) })));
    }
  }
}
