/** Runs a graph from where it stands to its end, or to the next thing that it waits for. */
import {
  type BaseCheckpointSaver,
  Command,
  INTERRUPT,
  type Interrupt,
  isInterrupted,
} from '@langchain/langgraph';
import type { Reply, Step, StepEnd } from '../kit/agent-handler.js';
import type { AgentOptions } from '../kit/options.js';
import { assertOwnId, type Wait } from '../kit/waiting.js';
import { finalAnswer } from './answers.js';
import { Calls, type CallsState, type PutOff } from './calls.js';
import { type Graph, hasBreakpoints, inputSchemaOf } from './graph.js';
import { answerOf, type Open, toOpen, toResumeValue } from './interrupts.js';
import { NodeActions } from './node-actions.js';
import { isWithin, type Place, Thread, type ThreadListener, type ThreadState } from './thread.js';
import { HOOK } from './tool-hook.js';
import { ToolGuard, Watcher } from './watcher.js';

/** The answer to an interrupt. The graph stores it only once its task ends, so it is kept here until then. */
interface Resume extends Place {
  id: string;
  value: unknown;
}

/** What the graph waits for. The waits, and so the replies, come in the order of these fields. */
interface Waiting {
  interrupts: Open[];
  putOff: PutOff[];
  isAtBreakpoint: boolean;
}

export interface GraphState extends Waiting {
  /** Present only until the thread has stored it. */
  input?: unknown;
  thread: ThreadState;
  calls: CallsState;
  resumes: Resume[];
  isCutShort: boolean;
}

interface Agent {
  graph: Graph;
  checkpointer: BaseCheckpointSaver | undefined;
  options: AgentOptions;
}

const NOT_WAITING: Waiting = { interrupts: [], putOff: [], isAtBreakpoint: false };
const BREAKPOINT: Wait = {
  kind: 'input',
  id: 'breakpoint',
  name: 'breakpoint',
  params: { question: 'The graph has stopped at a breakpoint. Continue?', options: ['Continue', 'Stop'] },
};

export const initialState = (input: unknown): GraphState => ({
  ...NOT_WAITING,
  input,
  thread: { heads: {} },
  calls: { reviewed: [], answered: [] },
  resumes: [],
  isCutShort: false,
});

export const advance = (step: Step<GraphState>, agent: Agent): Promise<StepEnd<GraphState>> =>
  new GraphStep(step, agent).run();

class GraphStep implements ThreadListener {
  private readonly thread: Thread;
  private readonly calls: Calls;
  private readonly watcher: Watcher;
  private readonly actions = new NodeActions();
  private resumes: Resume[];

  constructor(
    private readonly step: Step<GraphState>,
    private readonly agent: Agent,
  ) {
    const { runId, state, record, signal } = step;
    this.thread = new Thread(runId, state.thread, agent.checkpointer);
    this.calls = new Calls(state.calls, record, agent.options);
    this.watcher = new Watcher(record, this.calls, signal, state.isCutShort);
    this.resumes = state.resumes;
  }

  async run(): Promise<StepEnd<GraphState>> {
    const { state, replies } = this.step;
    const { calls, watcher } = this;
    const position = await this.thread.compare();
    await this.takeIn([...replies]);
    // Going on passes a breakpoint, and a worker may have died at one before it could ask.
    const hasCrashed = position === 'ahead' || (position === 'level' && replies.length === 0);
    if (hasCrashed && hasBreakpoints(this.agent.graph) && !calls.isWaitingToRun && !this.actions.areOpen)
      return this.waitFor({ ...NOT_WAITING, isAtBreakpoint: true });

    const input = position === 'new' ? state.input : await this.resumption();
    calls.hidesParams = this.actions.haveRealValues;
    const output = await this.actions.around(() => this.invoke(input));
    if (!isInterrupted(output)) {
      await calls.failUnrun();
      return { output: finalAnswer(output, watcher.isCutShort) };
    }
    const raised = new Map(output[INTERRUPT].map((each) => [each.id, each]));
    const interrupts = [...raised.values()].map((each) => this.open(each));
    for (const open of interrupts) this.assertOwnIds(open, interrupts);
    return this.waitFor({
      interrupts,
      putOff: calls.putOff,
      isAtBreakpoint: watcher.sawBreakpoint || raised.size + calls.putOff.length === 0,
    });
  }

  taskStored(task: string): void {
    this.calls.taskStored(task);
  }

  async stepStored(graph: string, isInput: boolean): Promise<void> {
    if (!isInput) {
      await this.calls.stepStored(graph);
      this.resumes = this.resumes.filter((each) => !isWithin(each.graph, graph));
    }
    if (this.calls.isWaitingToRun || this.actions.areOpen) return;
    await this.step.save(() => this.state(NOT_WAITING));
  }

  private async takeIn(replies: Reply[]): Promise<void> {
    const { interrupts, putOff, isAtBreakpoint } = this.step.state;
    for (const open of interrupts) {
      const { id, graph, task, form, waits } = open;
      const own = replies.splice(0, waits.length);
      for (const [at, wait] of waits.entries()) {
        const reply = own[at] as Reply;
        if (form === 'node') this.actions.add(wait.name, reply, await this.thread.isAt(id, open));
        else if (wait.kind === 'approval') await this.calls.decide(graph, wait, reply);
      }
      this.resumes.push({ id, graph, task, value: toResumeValue(open, own) });
    }
    for (const call of putOff) await this.calls.answer(call, replies.shift() as Reply);
    if (isAtBreakpoint && String(answerOf(replies[0])).trim().toLowerCase() !== 'continue')
      throw new Error('The graph was stopped at a breakpoint.');
  }

  /** By id, since a bare value answers every interrupt. A used answer is left out, or it would answer its task's next one too. */
  private async resumption(): Promise<Command | null> {
    const isDue = await Promise.all(this.resumes.map((each) => this.thread.isAt(each.id, each)));
    const due = this.resumes.filter((_, at) => isDue[at]);
    const { interrupts } = this.step.state;
    // A node's approval holds for this step alone.
    this.resumes = due.filter(({ id }) => !interrupts.some((open) => open.id === id && open.form === 'node'));
    if (due.length === 0) return null;
    return new Command({ resume: Object.fromEntries(due.map(({ id, value }) => [id, value])) });
  }

  private async invoke(input: unknown): Promise<unknown> {
    const { runId, signal } = this.step;
    const config = {
      signal,
      durability: 'sync',
      callbacks: [this.watcher, new ToolGuard(this.calls)],
      configurable: {
        thread_id: runId,
        __pregel_checkpointer: this.thread.checkpointer(this, signal),
        [HOOK]: this.calls.hook,
      },
    };
    const output = await this.agent.graph.invoke(input as never, config as never);
    await this.calls.close(isInterrupted(output));
    if (this.calls.failure) throw this.calls.failure.error;
    return output;
  }

  private open(interrupt: Interrupt): Open {
    const place = this.thread.raised.get(interrupt.id);
    if (!interrupt.id || !place)
      throw new Error('The graph raised an interrupt with no id. Use interrupt().');
    return toOpen(interrupt, place, this.watcher.callsUnderReview.get(place.task));
  }

  private assertOwnIds({ graph, task, waits }: Open, all: Open[]): void {
    const beside = all.flatMap((open) => (open.graph === graph && open.form === 'call' ? open.waits : []));
    const ids = (this.watcher.callsUnderReview.get(task) ?? beside).map(({ id }) => id);
    for (const wait of waits) assertOwnId(wait, ids);
  }

  private waitFor(waiting: Waiting): StepEnd<GraphState> {
    const ofTool = (wait: Wait): Wait =>
      wait.kind === 'approval'
        ? { ...wait, schema: wait.schema ?? (() => inputSchemaOf(this.agent.graph, wait.name)) }
        : wait;
    const waits = [
      ...waiting.interrupts.flatMap(({ form, waits }) => (form === 'node' ? waits : waits.map(ofTool))),
      ...waiting.putOff.map(({ wait }) => ofTool(wait)),
      ...(waiting.isAtBreakpoint ? [BREAKPOINT] : []),
    ];
    // The kit keeps the schemas.
    const interrupts = waiting.interrupts.map((open) => ({
      ...open,
      waits: open.waits.map((wait) => ({ ...wait, schema: undefined })),
    }));
    return { state: this.state({ ...waiting, interrupts }), waits };
  }

  private state(waiting: Waiting): GraphState {
    const { thread, calls, resumes, watcher } = this;
    return { ...waiting, thread: thread.state, calls: calls.state, resumes, isCutShort: watcher.isCutShort };
  }
}
