/** Records the tools of one step, and runs those that were asked about by their replies. */
import { type Agent, type FunctionTool, type Tool, tool } from '@openai/agents';
import { errorMessage } from '../../client/recordable.js';
import { stringifyJson } from '../../domain/json.js';
import type { Step } from '../kit/agent-handler.js';
import type { Approved } from '../kit/approved.js';
import { copyOf } from '../kit/copies.js';
import type { AgentOptions } from '../kit/options.js';
import type { ToolOutcome } from '../kit/outcomes.js';
import type { RecordedCall } from '../kit/recorder.js';
import { kindOfTool } from '../kit/waiting.js';
import { idOf, isSubAgent, paramsOf, parseArguments, type ToolCallItem } from './calls.js';
import { type Decision, type Decisions, settle } from './decisions.js';
import { type Invoke, invokeOrThrow, outputOfFailure } from './invoke.js';
import type { AgentState } from './state.js';

type InputGuardrail = NonNullable<FunctionTool['inputGuardrails']>[number];

const SUB_AGENT_LOST =
  'The sub-agent was started, but its worker stopped while it waited for an approval. That call was not run.';

/** What the SDK makes of `needsApproval: true`. It is exempt from the rules for a policy that reads the arguments. */
const alwaysWaits = tool({
  name: 'waits',
  description: '',
  parameters: { type: 'object', properties: {}, required: [], additionalProperties: false },
  needsApproval: true,
  execute: () => '',
}).needsApproval as unknown as FunctionTool['needsApproval'];

export class StepTools {
  /** For each copy, the calls whose start is announced and that have not reached `invoke`. A guardrail can turn them away. */
  private readonly starting = new WeakMap<Tool, Set<string>>();
  private readonly listed = new Map<object, Set<FunctionTool>>();

  constructor(
    private readonly step: Step<AgentState>,
    private readonly decisions: Decisions,
    private readonly options: AgentOptions,
  ) {}

  /** The function tools that an agent has had in this step, with those of its MCP servers. */
  readonly of = (agent: object): FunctionTool[] => [...(this.listed.get(agent) ?? [])];

  copy(agent: Agent, original: Tool): Tool {
    if (original.type !== 'function') return original;
    const { decisions, options, listed } = this;
    listed.set(agent, (listed.get(agent) ?? new Set<FunctionTool>()).add(original));
    const starting = new Set<string>();
    const invoke: Invoke = (...args) => {
      const id = args[2]?.toolCall?.callId ?? '';
      starting.delete(id);
      return this.run(agent, original, id, args);
    };
    const copy = copyOf(original, {
      // Until a call starts, the SDK finds the tool's parser and its MCP server by the identity of `invoke`.
      get invoke() {
        return starting.size > 0 ? invoke : original.invoke;
      },
      // A call that was asked about waits for its answer, whatever the tool's own policy would say by now.
      get needsApproval() {
        const waits = kindOfTool(original.name, options) ?? decisions.concerns(agent, original.name);
        return waits ? alwaysWaits : original.needsApproval;
      },
      inputGuardrails: original.inputGuardrails?.map((guardrail) => this.guarding(agent, guardrail)),
    });
    this.starting.set(copy, starting);
    return copy;
  }

  starts(agent: Agent, started: Tool, call: ToolCallItem): void {
    const id = idOf(call);
    const starting = this.starting.get(started);
    if (starting) return void starting.add(id);
    if (!this.decisions.find(id, agent))
      return void this.step.record.toolStarted(this.recorded(id, started), paramsOf(call));
    // Throwing here keeps the SDK from running it.
    if (started.type === 'function')
      throw new Error(
        `${started.name} does not come from its agent's getAllTools, so it cannot be run at most once.`,
      );
  }

  ended(agent: Agent, ended: Tool, call: ToolCallItem, output: string): void {
    const id = idOf(call);
    const starting = this.starting.get(ended);
    if (starting && !starting.delete(id)) return;
    const outcome = starting ? { error: output } : { result: output };
    const decision = this.decisions.find(id, agent);
    // If the outcome cannot be stored, the run's signal says so.
    if (decision) void settle(decision, outcome).catch(() => undefined);
    else void this.step.record.toolCompleted(this.recorded(id, ended), outcome);
  }

  /** When the agent's model is asked again, no sub-agent is waiting: these had nothing to say. */
  async endSuspended(): Promise<void> {
    const { record, state } = this.step;
    for (const [id, name] of state.suspended) await record.toolCompleted({ id, name }, { result: '' });
    state.suspended.clear();
  }

  /** A guardrail judges the arguments that will run, and has no say in a call that has run. */
  private guarding(agent: Agent, guardrail: InputGuardrail): InputGuardrail {
    return {
      ...guardrail,
      run: (data) => {
        const { reply, changedArguments } = this.decisions.find(data.toolCall.callId, agent) ?? {};
        if (reply?.type === 'approved' && reply.progress === 'completed')
          return Promise.resolve({ behavior: { type: 'allow' } });
        const toolCall = { ...data.toolCall, arguments: changedArguments ?? data.toolCall.arguments };
        return guardrail.run({ ...data, toolCall });
      },
    };
  }

  private async run(
    agent: Agent,
    original: FunctionTool,
    id: string,
    args: Parameters<Invoke>,
  ): Promise<unknown> {
    const { decided } = this.step.state;
    const key = JSON.stringify([agent.name, id]);
    const decision = this.decisions.find(id, agent);
    if (!decision) {
      // The SDK would let one approval stand for a later call with the same id. A sub-agent only goes on from its own pause.
      if (decided.has(key) && !args[2]?.resumeState)
        throw new Error(`A call of ${original.name} repeats an id that was approved.`);
      return this.runPlain(original, id, args);
    }
    decided.add(key);
    decision.isTaken = true;
    const { reply } = decision;
    if (reply.type === 'approved') return this.runApproved(original, decision, reply, args);
    return reply.type === 'answered' ? toOutput(reply.outcome) : reply.reason;
  }

  private async runApproved(
    original: FunctionTool,
    { item, changedArguments }: Decision,
    approval: Approved,
    [context, input, details]: Parameters<Invoke>,
  ): Promise<unknown> {
    const { progress, shownEdit } = approval;
    if (shownEdit !== undefined) this.step.state.edits.set(idOf(item.rawItem), stringifyJson(shownEdit));
    const outcome = await approval.once(() =>
      invokeOrThrow(original.invoke, context, changedArguments ?? input, details),
    );
    if (progress === 'not_started')
      return 'error' in outcome ? outputOfFailure(outcome.error) : outcome.result;
    return isSubAgent(original) && 'result' in outcome && outcome.result === ''
      ? SUB_AGENT_LOST
      : toOutput(outcome);
  }

  private async runPlain(original: FunctionTool, id: string, args: Parameters<Invoke>): Promise<unknown> {
    const { record, state } = this.step;
    const call = this.recorded(id, original);
    if (!state.suspended.delete(call.id)) await record.toolStarted(call, parseArguments(args[1]));
    try {
      const result = await invokeOrThrow(original.invoke, ...args);
      // That is what a sub-agent gives when it stops for a pause.
      if (isSubAgent(original) && result === '') state.suspended.set(call.id, call.name);
      else await record.toolCompleted(call, { result });
      return result;
    } catch (error) {
      await record.toolCompleted(call, { error });
      return outputOfFailure(error);
    }
  }

  private recorded(id: string, { name }: Tool): RecordedCall {
    return { id: this.decisions.isAskedId(id) ? `${id}#unasked` : id, name };
  }
}

/** An outcome that was stored, for the model. */
function toOutput(outcome: ToolOutcome): unknown {
  if ('error' in outcome) return errorMessage(outcome.error);
  return outcome.result === undefined ? undefined : JSON.parse(stringifyJson(outcome.result));
}
