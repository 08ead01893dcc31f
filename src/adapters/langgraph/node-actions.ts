import type { Reply } from '../kit/agent-handler.js';
import type { Approved } from '../kit/approved.js';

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
    return this.approvals.some(({ hasRealValues }) => hasRealValues);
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
    await Promise.all(inDoubt.map((approval) => approval.begin()));
    const begun = await Promise.all(this.approvals.map((approval) => approval.begin()));
    const ends = begun.flatMap((each) => ('end' in each ? each.end : []));
    const result = await work().catch(async (error: unknown) => {
      await Promise.all(ends.map((end) => end({ error })));
      throw error;
    });
    await Promise.all(ends.map((end) => end({ result: undefined })));
    return result;
  }
}
