import { WaitQueue } from './wait-queue.js';

/**
 * Spreads heavy synchronous work over ticks of the event loop, taking tenants in turn. A small request needs a few
 * ticks, so it stays quick only while every tick stays short.
 */
export class TickBudget {
  private readonly waiting = new WaitQueue();
  private spent = 0;

  constructor(private readonly perTick: number) {}

  /** Resolves in a tick that has room. */
  async spend(tenant: unknown, cost: number): Promise<void> {
    while (this.spent >= this.perTick) await this.waiting.wait(tenant);
    if (this.spent === 0) setImmediate(this.renew);
    this.spent += cost;
    if (this.spent < this.perTick) this.waiting.wake();
  }

  private readonly renew = (): void => {
    this.spent = 0;
    this.waiting.wake();
  };
}
