import { FairLimiter } from '../concurrency/fair-limiter.js';
import { KeyedLimiter } from '../concurrency/keyed-limiter.js';
import { loopShare } from '../concurrency/loop-share.js';
import { Quota } from '../concurrency/quota.js';
import { UnavailableError } from '../domain/errors.js';
import type { Queries, Transactional } from './database.js';

/** The part of the pool that a lane may use. Two lanes leave a fifth for the statements that many runs share. */
const SHARE = 0.4;
/** A larger write goes through its tenant's lane, so that no other tenant's waits for it in a shared statement. */
export const SHARED_WRITE_BYTES = 256 * 1024;
const MAX_CALLERS = { total: 10_000, perTenant: 2_000 };

export interface TenantQueries extends Transactional {
  /** Makes statements only once it is the tenant's turn, and keeps the turn between them. It is for large ones, and large results. */
  together<Result>(work: (queries: Queries) => Promise<Result>): Promise<Result>;
}

/** One kind of work on the database. Tenants take turns at its connections, and one gets three quarters of them, or half while others are active. */
export class Lane {
  private readonly callers = new Quota(MAX_CALLERS);
  private readonly ofTenant: KeyedLimiter;
  private readonly ofTenantInCompany: KeyedLimiter;
  private readonly ofAll: FairLimiter;

  constructor(
    private readonly pool: Transactional,
    poolSize: number,
    /** How long a statement may wait for its turn, in all the queues together. */
    private readonly waitMs: number | undefined,
  ) {
    const size = Math.max(1, Math.floor(poolSize * SHARE));
    this.ofTenant = new KeyedLimiter(Math.max(1, Math.floor(size * 0.75)));
    this.ofTenantInCompany = new KeyedLimiter(Math.ceil(size / 2));
    this.ofAll = new FairLimiter(size);
  }

  for(tenant: unknown): TenantQueries {
    return {
      rows: (statement) => this.run(tenant, () => this.pool.rows(statement)),
      transaction: (work) => this.run(tenant, () => this.pool.transaction(work)),
      together: (work) => this.run(tenant, () => work(this.pool)),
    };
  }

  private async run<Result>(tenant: unknown, work: () => Promise<Result>): Promise<Result> {
    if (!this.callers.take(tenant)) throw new UnavailableError();
    const deadline = this.waitMs === undefined ? undefined : performance.now() + this.waitMs;
    const inTurn = async () => {
      // Sending a large statement is work too.
      await loopShare.enter(tenant);
      const result = await this.ofAll.run(tenant, work, deadline);
      // It keeps its place meanwhile, so that results do not pile up in memory.
      await loopShare.enter(tenant);
      return result;
    };
    const inShare = () =>
      loopShare.hasCompany(tenant) ? this.ofTenantInCompany.run(tenant, inTurn, deadline) : inTurn();
    try {
      return await this.ofTenant.run(tenant, inShare, deadline);
    } finally {
      this.callers.give(tenant);
    }
  }
}
