import { WaitQueue } from './wait-queue.js';

/** An amount that all tenants share, with a ceiling for each, so that no one of them can use it up. */
export class Quota {
  used = 0;
  private readonly usedByTenant = new Map<unknown, number>();
  private readonly waiting = new WaitQueue();

  constructor(private readonly limits: { total: number; perTenant: number }) {}

  /** Takes the amount, or nothing if it does not fit. */
  take(tenant: unknown, amount = 1): boolean {
    const held = (this.usedByTenant.get(tenant) ?? 0) + amount;
    if (this.used + amount > this.limits.total || held > this.limits.perTenant) return false;
    this.usedByTenant.set(tenant, held);
    this.used += amount;
    return true;
  }

  /** Waits until the amount fits. The largest count as three quarters of a share, so that small ones neither starve them nor wait for them. Gives what it took, or nothing once the time is up. */
  async takeInTurn(tenant: unknown, wanted: number, timeoutMs: number): Promise<number | undefined> {
    const amount = Math.floor(Math.min(wanted, this.limits.perTenant * 0.75));
    const deadline = performance.now() + timeoutMs;
    while (!this.take(tenant, amount))
      if (!(await this.waiting.wait(tenant, { timeoutMs: deadline - performance.now() }))) return undefined;
    return amount;
  }

  give(tenant: unknown, amount = 1): void {
    const held = (this.usedByTenant.get(tenant) ?? 0) - amount;
    if (held > 0) this.usedByTenant.set(tenant, held);
    else this.usedByTenant.delete(tenant);
    this.used -= amount;
    while (this.waiting.wake());
  }
}
