import type { Approved, Reply } from '../kit/agent-handler.js';

/**
 * Approved actions that a node's own code takes, with no tool call to hold to one run. The adapter cannot tell when one happens,
 * so each counts as running from the graph's resumption to its next stop.
 */
export class NodeActions {
  private readonly approvals: Approved[] = [];

  get areOpen(): boolean {
    return this.approvals.length > 0;
  }

  get haveRealValues(): boolean {
    return this.approvals.some(({ changedParams, shownEdit }) => changedParams !== undefined && !shownEdit);
  }

  /** @param isWaiting whether the node still stands at its interrupt, or the graph has gone on with an earlier decision. */
  add(name: string, reply: Reply, isWaiting: boolean): void {
    if (reply.type === 'rejected' && reply.askedAgain && !isWaiting)
      throw new Error(`${name} was rejected, but the graph had already gone on with its earlier approval.`);
    if (reply.type !== 'approved') return;
    if (reply.progress === 'completed' && isWaiting)
      throw new Error(
        `${name} has run, but the graph's state from after it is lost, and it must not run again.`,
      );
    if (reply.progress !== 'completed') this.approvals.push(reply);
  }

  /** Throws before the work begins if one is in doubt. */
  async around<Result>(work: () => Promise<Result>): Promise<Result> {
    const inDoubt = this.approvals.filter(({ progress }) => progress === 'started');
    await Promise.all(inDoubt.map(({ once }) => once(() => undefined)));
    return this.approvals.reduce(
      (inner, { once }) =>
        async () => {
          let result!: Result;
          const outcome = await once(async () => void (result = await inner()));
          if ('error' in outcome) throw outcome.error;
          return result;
        },
      work,
    )();
  }
}
