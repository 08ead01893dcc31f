import { Injectable } from '@nestjs/common';
import sql from 'sql-template-tag';
import { Database, type Session } from '../../database/database.js';
import { DURABLE_COMMIT } from '../../database/durable-commit.js';
import { inTenant } from '../../database/tenant-sql.js';
import { assertClaimHeld, assertRunning } from '../../runs/rules/status.js';
import type { Heartbeat } from '../../wire.js';
import { lockRun } from './lock-runs.js';
import type { Target } from './run-transactions.js';

@Injectable()
export class Heartbeats {
  constructor(private readonly database: Database) {}

  async renew({ tenant, runId, claimId }: Target): Promise<Heartbeat> {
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
}
