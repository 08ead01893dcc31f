import { Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import { AccessRecheck } from '../access/access-recheck.js';
import { Quota } from '../concurrency/quota.js';
import { Settings } from '../config/settings.js';
import { FollowCapacityError, InvalidArgumentError, UnavailableError } from '../domain/errors.js';
import type { TenantScope } from '../domain/tenant-scope.js';
import { FailureLog } from '../telemetry/failure-log.js';
import { Metrics } from '../telemetry/metrics.js';
import type { EndReason } from '../wire.js';
import { Follower, type FeedSource, type FollowerServices } from './follower.js';

/** How long a stalled reader may hold up a shutdown. */
const SHUTDOWN_GRACE_MS = 500;

/** The slots that followers hold, and how long they may hold them. */
@Injectable()
export class Admission implements BeforeApplicationShutdown {
  private readonly slots = new Map<Follower<unknown, unknown>, TenantScope>();
  private readonly quota: Quota;
  private readonly services: FollowerServices;
  private closed = false;

  constructor(
    private readonly settings: Settings,
    recheck: AccessRecheck,
    private readonly metrics: Metrics,
  ) {
    const { maxFollowers, maxFollowersPerTenant = Math.max(1, Math.floor(maxFollowers / 5)) } = settings;
    this.quota = new Quota({
      total: maxFollowers,
      perTenant: maxFollowersPerTenant === 'none' ? Infinity : maxFollowersPerTenant,
    });
    const failures = new FailureLog('Sending a feed');
    this.services = { heartbeatMs: settings.heartbeatS * 1000, recheck, failures, release: this.release };
  }

  durationMs(requestedS = this.settings.maxDurationS): number {
    const { maxDurationS } = this.settings;
    if (requestedS > maxDurationS)
      throw new InvalidArgumentError(`max_duration_s must be at most ${maxDurationS}.`);
    return requestedS * 1000;
  }

  /** `source` is called only once there is a slot, so that a refused follower starts no watch. */
  admit<Data, Id>(tenant: TenantScope, durationMs: number, source: () => FeedSource): Follower<Data, Id> {
    if (this.closed) throw new UnavailableError('This instance is shutting down. Connect again.');
    if (!this.quota.take(tenant)) throw new FollowCapacityError();
    const follower = new Follower<Data, Id>(source(), durationMs, this.services);
    this.slots.set(follower, tenant);
    this.metrics.followers.set(this.slots.size);
    return follower;
  }

  beforeApplicationShutdown(): void {
    this.closed = true;
    for (const follower of this.slots.keys()) follower.end('shutdown');
    setTimeout(() => this.slots.forEach((_, follower) => follower.close()), SHUTDOWN_GRACE_MS).unref();
  }

  private readonly release = (follower: Follower<unknown, unknown>, reason: EndReason | undefined): void => {
    this.quota.give(this.slots.get(follower));
    this.slots.delete(follower);
    this.metrics.followers.set(this.slots.size);
    this.metrics.feedEnds.inc({ reason: reason ?? 'client_left' });
  };
}
