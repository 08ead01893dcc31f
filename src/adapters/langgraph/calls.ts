/** Every tool call of a graph comes through here, to be run and recorded, answered from before, or put off until after a pause. */
import { GraphInterrupt, isGraphBubbleUp, isGraphInterrupt, isParentCommand } from '@langchain/langgraph';
import { recordable } from '../../client/recordable.js';
import { randomId } from '../../client/transport.js';
import { stringifyJson } from '../../domain/json.js';
import type { Reply } from '../kit/agent-handler.js';
import type { Approved } from '../kit/approved.js';
import type { AgentOptions } from '../kit/options.js';
import type { Recorder } from '../kit/recorder.js';
import { kindOfTool, type Wait } from '../kit/waiting.js';
import { isWithin, type Place, placeOf } from './thread.js';
import type { Invocation } from './tool-hook.js';
import { isWhole, type KeptOutcome, outcomeOf, toKept, toOutput, withEdit } from './tool-results.js';

/** A call that needed approval, from its decision until the graph is past it. */
interface Reviewed {
  graph: string;
  id: string;
  name: string;
  editable: boolean;
  /** The task that took it up. Another task's call with this id is a new one. */
  task?: string;
  /** `stored` once the graph's checkpointer has it. */
  outcome?: KeptOutcome | 'stored';
}

/** A task that is interrupted starts again from its top, and must get the same from the calls that it had made. */
interface Answered extends Place {
  key: string;
  outcome: KeptOutcome;
}

export interface CallsState {
  reviewed: Reviewed[];
  answered: Answered[];
}

/** A call that waits for a pause of the adapter's own. */
export interface PutOff extends Place {
  key: string;
  wait: Wait;
}

const keyOf = ({ id, name, args }: Invocation) =>
  stringifyJson([id ?? null, name, recordable(args).json ?? null]);

/** With no value, an interrupt leaves its task as it was. It is the one thing that tool nodes and middleware let through. */
export class Postponement extends GraphInterrupt {}

export class Calls {
  readonly putOff: PutOff[] = [];
  /** Why the step must throw. It cannot be thrown from a tool, whose errors the model gets. */
  failure: { error: unknown } | undefined;
  /** Set while real values are loose in the graph. */
  hidesParams = false;
  private reviewed: Reviewed[];
  private answered: Answered[];
  /** Those from before this step, each of which is given once. */
  private readonly toReplay: Set<Answered>;
  private readonly approvals = new Map<Reviewed, Approved>();
  /** The first run of each approved call, for a retry to get the same. */
  private readonly runs = new Map<Reviewed, Promise<unknown>>();
  private readonly underWay = new Set<Promise<unknown>>();
  /** A tool that is given real values may pass them on to another. */
  private hidesNestedParams = false;
  private isClosed = false;

  constructor(
    state: CallsState,
    private readonly record: Recorder,
    private readonly options: AgentOptions,
  ) {
    this.reviewed = state.reviewed;
    this.answered = state.answered;
    this.toReplay = new Set(state.answered);
  }

  get state(): CallsState {
    return { reviewed: this.reviewed.map((each) => ({ ...each })), answered: [...this.answered] };
  }

  /** Whether an approved call has yet to run. No checkpoint may be saved then, since it would replace the claim's replies. */
  get isWaitingToRun(): boolean {
    return this.approvals.size > 0 || this.failure !== undefined;
  }

  async decide(graph: string, { id, name, editable = false }: Wait, reply: Reply): Promise<void> {
    const call: Reviewed = { graph, id, name, editable };
    this.reviewed = [...this.reviewed.filter((each) => each.graph !== graph || each.id !== id), call];
    if (reply.type === 'rejected') call.outcome = { error: reply.reason };
    if (reply.type !== 'approved') return;
    this.approvals.set(call, reply);
    // The graph may be past a call that has run, and never come to it again.
    if (reply.progress !== 'not_started') await this.passOver(call);
  }

  async answer({ graph, task, key, wait }: PutOff, reply: Reply): Promise<void> {
    if (reply.type !== 'answered') return this.decide(graph, wait, reply);
    const answered = { graph, task, key, outcome: toKept(reply.outcome) };
    this.answered.push(answered);
    this.toReplay.add(answered);
  }

  readonly hook = (invocation: Invocation): Promise<unknown> => {
    const output = this.invoke(invocation).finally(() => this.underWay.delete(output));
    this.underWay.add(output);
    return output;
  };

  /** Whether a call must not start other than through the hook. */
  isReviewed(graph: string, id: string | undefined, name: string | undefined): boolean {
    return this.reviewed.some(
      (call) => call.graph === graph && call.id === id && call.name === name && !call.task,
    );
  }

  taskStored(task: string): void {
    this.answered = this.answered.filter((each) => each.task !== task);
    for (const call of this.reviewed) if (call.task === task && call.outcome) call.outcome = 'stored';
  }

  async stepStored(graph: string): Promise<void> {
    // A subgraph is left for good if the call that ran it is rejected.
    for (const call of [...this.approvals.keys()])
      if (call.graph !== graph && isWithin(call.graph, graph)) await this.passOver(call);
    this.answered = this.answered.filter((each) => !isWithin(each.graph, graph));
    this.reviewed = this.reviewed.filter((call) => !call.task || !isWithin(call.graph, graph));
  }

  /** The model is given results for these calls, whether or not the hook saw them. */
  async modelGotResults(graph: string, ids: string[]): Promise<void> {
    const over = this.reviewed.filter((call) => call.graph === graph && !call.task && ids.includes(call.id));
    this.reviewed = this.reviewed.filter((call) => !over.includes(call));
    for (const call of over) await this.passOver(call);
  }

  /** An interrupt ends a task without waiting for its other calls. Those that a finished graph gave up on may never end. */
  async close(isInterrupted: boolean): Promise<void> {
    this.isClosed = true;
    if (isInterrupted) await Promise.allSettled(this.underWay);
  }

  async failUnrun(): Promise<void> {
    for (const call of [...this.approvals.keys()]) await this.passOver(call);
  }

  /** Takes an approved call's earlier outcome, or else logs it as failed. */
  private async passOver(call: Reviewed): Promise<void> {
    await this.once(call, () => {
      throw new Error('The graph went on without running this call.');
    });
  }

  private async once(call: Reviewed, tool: () => unknown): Promise<void> {
    try {
      const outcome = await this.approvals.get(call)?.once(tool);
      if (outcome) call.outcome = toKept(outcome);
    } catch (error) {
      this.failure ??= { error };
    }
    this.approvals.delete(call);
  }

  private async invoke(invocation: Invocation): Promise<unknown> {
    if (this.isClosed) throw new Postponement();
    const { id, name } = invocation;
    const place = placeOf(invocation.namespace);
    const call = this.reviewed.find(
      (each) =>
        each.graph === place.graph &&
        each.id === id &&
        each.name === name &&
        (each.task ?? place.task) === place.task,
    );
    if (call) call.task = place.task;
    const kind = kindOfTool(name, this.options);
    if (call && (!kind || call.outcome)) return this.invokeReviewed(call, invocation);

    const key = keyOf(invocation);
    const earlier = [...this.toReplay].find((each) => each.task === place.task && each.key === key);
    if (earlier) {
      this.toReplay.delete(earlier);
      return toOutput(invocation, earlier.outcome);
    }
    if (kind) {
      const params = (call && this.approvals.get(call)?.shownEdit) ?? invocation.args;
      if (call) this.approvals.delete(call);
      this.putOff.push({ ...place, key, wait: { kind, id: id ?? name, name, params } });
      throw new Postponement();
    }
    const output = await this.invokePlain(invocation);
    if (isWhole(output)) this.answered.push({ ...place, key, outcome: outcomeOf(output) });
    return output;
  }

  private async invokePlain(invocation: Invocation): Promise<unknown> {
    const call = { id: invocation.id ?? randomId(), name: invocation.name };
    const isHidden = this.hidesParams || (this.hidesNestedParams && invocation.isNested);
    await this.record.toolStarted(call, isHidden ? undefined : invocation.args);
    try {
      const output = await invocation.run(invocation.args);
      await this.record.toolCompleted(call, outcomeOf(output));
      return output;
    } catch (error) {
      if (isParentCommand(error)) await this.record.toolCompleted(call, outcomeOf(error.command));
      else if (!isGraphBubbleUp(error)) await this.record.toolCompleted(call, { error });
      throw error;
    }
  }

  private async invokeReviewed(call: Reviewed, invocation: Invocation): Promise<unknown> {
    const approval = this.approvals.get(call);
    if (approval && !this.runs.has(call)) this.runs.set(call, this.runApproved(call, invocation, approval));
    if (this.runs.has(call)) return this.runs.get(call);
    if (call.outcome === 'stored') {
      const error = new Error(
        `The graph's checkpointer has lost the result of ${call.name}, which must not run again.`,
      );
      this.failure ??= { error };
    } else if (call.outcome) return toOutput(invocation, call.outcome);
    if (this.failure) throw new Postponement();
    // Another pause has come between its approval and now, and only the last one's calls can be held to one run.
    this.askAgain(call, invocation);
    throw new Postponement();
  }

  private askAgain({ id, name, editable }: Reviewed, invocation: Invocation): void {
    const wait: Wait = { kind: 'approval', id, name, params: invocation.args, editable };
    this.putOff.push({ ...placeOf(invocation.namespace), key: keyOf(invocation), wait });
  }

  private async runApproved(call: Reviewed, invocation: Invocation, approval: Approved): Promise<unknown> {
    const { changedParams = invocation.args, shownEdit } = approval;
    this.hidesNestedParams ||= approval.hasRealValues;
    let ending = undefined as { output: unknown } | { thrown: unknown } | undefined;
    await this.once(call, async () => {
      try {
        ending = { output: await invocation.run(changedParams) };
      } catch (thrown) {
        ending = { thrown };
        if (isParentCommand(thrown)) return 'Done.';
        throw isGraphBubbleUp(thrown)
          ? new Error('The tool interrupted itself, and must start again.')
          : thrown;
      }
      const outcome = outcomeOf(ending.output);
      if ('error' in outcome) throw new Error(outcome.error);
      return outcome.result;
    });
    if (!ending || !call.outcome) throw new Postponement();
    if ('thrown' in ending) {
      // In the same pause as any approval within it, or each of the two would wait for the other's to be given again.
      if (isGraphInterrupt(ending.thrown)) {
        delete call.outcome;
        this.askAgain(call, invocation);
      }
      throw ending.thrown;
    }
    const isKnown = keyOf({ ...invocation, args: shownEdit }) === keyOf(invocation);
    return withEdit(ending.output, isKnown ? undefined : shownEdit);
  }
}
