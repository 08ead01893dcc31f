import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import sql, { join } from 'sql-template-tag';
import { v7 as uuidv7 } from 'uuid';
import { DatabaseClock } from '../../database/clock.js';
import { Database, type Queries } from '../../database/database.js';
import {
  CancelRequestedError,
  ForbiddenError,
  IdempotencyConflictError,
  InvalidArgumentError,
  RunNotFoundError,
  UnavailableError,
} from '../../domain/errors.js';
import { assertNotGuestOf, type Actor, type Reach } from '../../domain/reach.js';
import { subjectKey } from '../../domain/subjects.js';
import { EVERY_TENANT, isInTenant, tenantFilter, type TenantFilter } from '../../domain/tenant-scope.js';
import { Allowlist } from '../../events/rules/allowlist.js';
import { startRun } from '../../runs/rules/run-transitions.js';
import type { Snapshot } from '../../runs/rules/snapshot.js';
import type { StoredRun } from '../../runs/run.entity.js';
import type { CreateRunRequest } from '../../wire.js';
import { RunQueries } from '../reads/run-queries.js';
import type { CreatedRun } from '../results.js';
import { RUN_COLUMNS, toRun } from '../rows/run-row.js';
import { hashText, hashValue } from './receipts.js';
import { RunTransactions } from './run-transactions.js';
import { bytea, type Change } from './save-runs.js';
import { WaitingClaims } from './waiting-claims.js';

export interface Start {
  tenant: TenantFilter;
  request: CreateRunRequest;
  actor: Actor;
  /** Applies to the parent. */
  reach: Reach;
  idempotencyKey: string | undefined;
}

type Started = Omit<CreatedRun, 'run'> & { run: StoredRun };

@Injectable()
export class RunCreation {
  constructor(
    private readonly database: Database,
    private readonly transactions: RunTransactions,
    private readonly waiting: WaitingClaims,
    private readonly runs: RunQueries,
    private readonly clock: DatabaseClock,
    private readonly allowlist: Allowlist,
  ) {}

  async create(start: Start): Promise<CreatedRun> {
    const { run, ...outcome } = await this.findOrInsert(start);
    return { run: toRun(run, this.allowlist.usageFigures), ...outcome };
  }

  private async findOrInsert(given: Start): Promise<Started> {
    const { request, reach } = given;
    if (reach.runId !== undefined)
      throw new ForbiddenError('A credential that is confined to one run cannot start another.');
    const start = { ...given, tenant: tenantOfNewRun(given.tenant, request.tenant_id) };
    const { parent_run_id } = request;
    const [key, spelledKey] = requestKeys(start);
    const change = newRun(start, key, await this.clock.now());
    if (!parent_run_id && (!key || key.equals(spelledKey))) {
      const offer = request.queued ? this.waiting.offerUnsaved(change.after.run) : undefined;
      if (await this.transactions.insert(change, offer)) {
        this.runs.noteNew(change.after.run);
        return created(change.after);
      }
    }

    const parentRefusal = parent_run_id && (await this.refusalOfParent(start, parent_run_id));
    return this.transactions.commit(this.database.writing(start.tenant), async (session, save) => {
      const earlier = await findEarlier(session, start);
      if (earlier) return earlier;
      // Only now, so that a retry still finds its run after the parent has gone.
      if (parentRefusal) throw parentRefusal;
      // A twin has just committed its run. If that has been erased already, a retry will create it.
      if (!(await save([change])))
        return (await findEarlier(session, start)) ?? Promise.reject(new UnavailableError());
      if (parent_run_id) await assertNotCancelled(session, parent_run_id);
      return created(change.after);
    });
  }

  private async refusalOfParent({ tenant, reach }: Start, parentId: string): Promise<Error | undefined> {
    try {
      assertNotGuestOf(await this.runs.getReached(tenant, parentId, reach), reach);
      return undefined;
    } catch (error) {
      if (error instanceof RunNotFoundError || error instanceof ForbiddenError) return error;
      throw error;
    }
  }
}

function tenantOfNewRun(scope: TenantFilter, requested: string | null | undefined): TenantFilter {
  if (requested === undefined) {
    if (scope === EVERY_TENANT)
      throw new InvalidArgumentError(
        "tenant_id is required of an all-tenant caller: a tenant's name, or null for none.",
      );
    return scope;
  }
  if (!isInTenant(scope, requested))
    throw new ForbiddenError('tenant_id is outside your tenant scope. Leave it out.');
  return tenantFilter(requested);
}

/** The key that a new run gets, and the one that a run of storage format 1 may have instead. */
function requestKeys({ tenant, actor, request: { request_id } }: Start): [Buffer, Buffer] | [null, null] {
  const keyOf = (subject: string) => hashValue([tenant, subject, request_id]);
  return request_id === undefined ? [null, null] : [keyOf(subjectKey(actor.subject)), keyOf(actor.subject)];
}

/** Stored runs have it with the defaults filled in. */
function requestHash({ tenant, request }: Start, creator: string): Buffer {
  const { owner_id = creator, shared_with = [], tools = [], labels = {} } = request;
  return hashValue({ ...request, tenant_id: tenant, owner_id, shared_with, tools, labels });
}

const startKey = ({ idempotencyKey }: Start) => (idempotencyKey ? hashText(idempotencyKey) : null);

function newRun(start: Start, key: Buffer | null, now: Date): Change {
  const { tenant, request, actor } = start;
  return {
    before: undefined,
    after: startRun({ id: uuidv7(), claimId: randomUUID(), tenant: tenant as string, now }, request, actor),
    unread: {
      request_key: bytea(key),
      request_hash: bytea(key && requestHash(start, actor.subject)),
      start_key: bytea(key && !request.queued ? startKey(start) : null),
    },
  };
}

const created = ({ run }: Snapshot): Started => ({
  run,
  created: true,
  claim_id: run.claim_id ?? undefined,
});

/** It takes a lock for the sake of the commit that follows: see `RunTransactions`. */
async function findEarlier(session: Queries, start: Start): Promise<Started | undefined> {
  if (start.request.request_id === undefined) return undefined;
  const [row] = await session.rows<StoredRun & { request_hash: Uint8Array; is_retry: boolean | null }>(sql`
    SELECT ${RUN_COLUMNS}, r.request_hash, r.start_key = ${startKey(start)} AS is_retry FROM runfeed.runs r
    WHERE r.request_key IN (${join(requestKeys(start))})
    ORDER BY r.created_by = ${start.actor.subject} DESC LIMIT 1 FOR NO KEY UPDATE`);
  if (!row) return undefined;
  if (!requestHash(start, row.created_by).equals(row.request_hash))
    throw new IdempotencyConflictError(
      'This request_id already started a run from a different request. Use a new request_id.',
    );
  return { run: row, created: false, claim_id: (row.is_retry && row.claim_id) || undefined };
}

/** The lock stands in the way of a cancel and of nothing else, and is taken last so as to be held briefly. */
async function assertNotCancelled(session: Queries, parentId: string): Promise<void> {
  const [parent] = await session.rows<{ is_cancelled: boolean }>(sql`
    SELECT cancelled_by IS NOT NULL OR cancel_requested OR status = 'cancelled' AS is_cancelled
    FROM runfeed.runs WHERE id = ${parentId} FOR KEY SHARE`);
  if (!parent) throw new RunNotFoundError();
  if (parent.is_cancelled)
    throw new CancelRequestedError('A cancel has reached the parent run, so no child of it can start.');
}
