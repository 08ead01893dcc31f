import { setTimeout as sleep } from 'node:timers/promises';

/** Work that held the event loop for `afterMs` or more is followed by a rest `times` as long. Alone, a tenant rests only to let a newcomer in. */
const REST = { inCompany: { afterMs: 4, times: 3 }, alone: { afterMs: 25, times: 0.25 } };
const LONGEST_REST_MS = 1_000;
/** A tenant counts as present for this long after a request. It covers the time between a worker's heartbeats. */
const PRESENT_MS = 6_000;

/** Shares the event loop between tenants. What held it long cannot be interrupted, so its tenant's next such work waits instead. */
class LoopShare {
  private readonly rests = new Map<unknown, Promise<void>>();
  private latest = { tenant: undefined as unknown, at: -Infinity, othersAt: -Infinity };

  notePresent(tenant: unknown): void {
    const { latest } = this;
    if (tenant !== latest.tenant) Object.assign(latest, { tenant, othersAt: latest.at });
    latest.at = performance.now();
  }

  hasCompany(tenant: unknown): boolean {
    const { latest } = this;
    return performance.now() - (tenant === latest.tenant ? latest.othersAt : latest.at) < PRESENT_MS;
  }

  /** Await it before work that may be heavy. All that runs from then until the next I/O counts as the tenant's. */
  async enter(tenant: unknown): Promise<void> {
    for (let rest; (rest = this.rests.get(tenant));) await rest;
    const began = performance.now();
    const charged = new Promise((resolve) => process.nextTick(resolve)).then(async () => {
      const tookMs = performance.now() - began;
      const { afterMs, times } = REST[this.hasCompany(tenant) ? 'inCompany' : 'alone'];
      if (tookMs >= afterMs) await sleep(Math.min(tookMs * times, LONGEST_REST_MS));
      this.rests.delete(tenant);
    });
    this.rests.set(tenant, charged);
  }
}

/** One for the process, as the event loop is. */
export const loopShare = new LoopShare();
