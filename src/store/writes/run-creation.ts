import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { v7 as uuidv7 } from 'uuid';
import type { Session } from '../../database/database.js';
import type { CreateRunRequest } from '../../domain/arguments/runs.js';
import {
  ForbiddenError,
  IdempotencyConflictError,
  InvalidArgumentError,
  RunNotFoundError,
  UnavailableError,
} from '../../domain/errors.js';
import type { Actor, Reach } from '../../domain/reach.js';
import { isInTenant, tenantFilter, type TenantFilter } from '../../domain/tenant-scope.js';
import type { Run } from '../../domain/wire.js';
import { RunQueries } from '../reads/run-queries.js';
import { RUN_COLUMNS, toRun, type RunRow } from '../rows/run-row.js';
import { LockedRun } from './locked-run.js';
import { hashValue } from './receipts.js';
import { RunTransactions } from './run-transactions.js';

export interface CreatedRun {
  run: Run;
  /** False where `request_id` found the run of an earlier, identical request. */
  created: boolean;
}

interface RequestIdentity {
  key: Buffer;
  hash: Buffer;
}

function tenantOfNewRun(scope: TenantFilter, requested: string | null | undefined): TenantFilter {
  if (requested === undefined) {
    if (scope === null)
      throw new InvalidArgumentError(
        "tenant_id is required of an all-tenant caller: a tenant's name, or null for none.",
      );
    return scope;
  }
  if (!isInTenant(scope, requested))
    throw new ForbiddenError('tenant_id is outside your tenant scope. Leave it out.');
  return tenantFilter(requested);
}

@Injectable()
export class RunCreation {
  constructor(
    private readonly transactions: RunTransactions,
    private readonly runs: RunQueries,
  ) {}

  async create(
    scope: TenantFilter,
    request: CreateRunRequest,
    actor: Actor,
    reach: Reach,
  ): Promise<CreatedRun> {
    if (reach.runId !== undefined)
      throw new ForbiddenError('A credential that is confined to one run cannot start another.');
    const tenant = tenantOfNewRun(scope, request.tenant_id);
    const { agent_name, owner_id = actor.subject, shared_with, request_id, parent_run_id, input } = request;
    const identity =
      request_id === undefined
        ? undefined
        : {
            key: hashValue([tenant, actor.subject, request_id]),
            hash: hashValue(Object.assign({}, request, { tenant_id: tenant, owner_id })),
          };
    const parentIsReached =
      parent_run_id === undefined || (await this.isReached(tenant, parent_run_id, reach));

    return this.transactions.commit<CreatedRun>(async (session) => {
      const [row] = await session.rows<RunRow>(sql`
        INSERT INTO runfeed.runs AS r (id, tenant, agent_name, status, owner_id, created_by, shared_with, labels, tools,
          request_id, request_key, request_hash, parent_run_id, cancel_requested, last_sequence_index, lease_s, size,
          created_at, updated_at, status_at, seen_at)
        VALUES (${uuidv7()}, ${tenant}, ${agent_name}, 'running', ${owner_id}, ${actor.subject}, '{}',
          ${JSON.stringify(request.labels)}::text::jsonb, ${request.tools}, ${request_id ?? null}, ${identity?.key ?? null},
          ${identity?.hash ?? null}, ${parent_run_id ?? null}, false, -1, ${request.lease_s ?? null}, 0, now(), now(), now(), now())
        ON CONFLICT (request_key) WHERE request_key IS NOT NULL DO NOTHING
        RETURNING ${RUN_COLUMNS}`);
      if (!row) return [undefined, { run: await findEarlier(session, identity), created: false }];
      // Only now, so that a retry still finds its run after the parent has gone.
      if (!parentIsReached) throw new RunNotFoundError();

      const run = new LockedRun(session, row, row.created_at);
      run.setAccess(owner_id, shared_with);
      run.record('run.started', { agent_name, input });
      await run.save();
      return [run, { run: toRun(row), created: true }];
    });
  }

  private async isReached(tenant: TenantFilter, runId: string, reach: Reach): Promise<boolean> {
    try {
      await this.runs.getReached(tenant, runId, reach);
      return true;
    } catch (error) {
      if (error instanceof RunNotFoundError) return false;
      throw error;
    }
  }
}

async function findEarlier(session: Session, identity: RequestIdentity | undefined): Promise<Run> {
  const [row] = await session.rows<RunRow & { same: boolean }>(sql`
    SELECT ${RUN_COLUMNS}, r.request_hash = ${identity?.hash} AS same FROM runfeed.runs r WHERE r.request_key = ${identity?.key}`);
  // It was erased between the two statements, so a retry will create it.
  if (!row) throw new UnavailableError();
  if (!row.same)
    throw new IdempotencyConflictError(
      'This request_id already started a run from a different request. Use a new request_id.',
    );
  return toRun(row);
}
