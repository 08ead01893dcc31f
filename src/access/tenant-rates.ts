import { Injectable } from '@nestjs/common';
import { TokenBuckets } from '../concurrency/token-buckets.js';
import { Settings } from '../config/settings.js';
import { RateLimitedError } from '../domain/errors.js';
import type { TenantFilter } from '../domain/tenant-scope.js';

/** Each tenant's rate of requests. Those with heartbeats have as much again, so that no flood of others ends a run. */
@Injectable()
export class TenantRates {
  private readonly ofHeartbeats: TokenBuckets;
  private readonly ofOthers: TokenBuckets;

  constructor({ tenantRequestsPerS }: Settings) {
    this.ofHeartbeats = new TokenBuckets(tenantRequestsPerS);
    this.ofOthers = new TokenBuckets(tenantRequestsPerS);
  }

  /** Counts a request, or refuses it. */
  admit(tenant: TenantFilter, carriesHeartbeats: boolean): void {
    if (!(carriesHeartbeats ? this.ofHeartbeats : this.ofOthers).take(tenant)) throw new RateLimitedError();
  }
}
