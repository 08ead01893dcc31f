import { RoundRobin } from './round-robin.js';

/**
 * Spreads heavy synchronous work over turns of the event loop, taking tenants in turn. A small request needs a few
 * turns, so it stays quick only while every turn stays short.
 */
export class TurnBudget {
  private readonly waiting = new RoundRobin<{ cost: number; begin: () => void }>();
  private spent = 0;

  constructor(private readonly perTurn: number) {}

  /** Resolves in a turn that has room. */
  spend(tenant: unknown, cost: number): Promise<void> {
    return new Promise((begin) => {
      if (this.spent < this.perTurn) this.admit({ cost, begin });
      else this.waiting.add(tenant, { cost, begin });
    });
  }

  private admit({ cost, begin }: { cost: number; begin: () => void }): void {
    if (this.spent === 0) setImmediate(() => this.renew());
    this.spent += cost;
    begin();
  }

  private renew(): void {
    this.spent = 0;
    for (let next; this.spent < this.perTurn && (next = this.waiting.take());) this.admit(next);
  }
}
