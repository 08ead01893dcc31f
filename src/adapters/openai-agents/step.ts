/** Runs the SDK from a state to its next interruption or its final output, with a checkpoint before each model request. */
import { type Agent, type CallModelInputFilter, Runner, type RunState } from '@openai/agents';
import type { Step, StepEnd } from '../kit/agent-handler.js';
import { agentsOf } from './agents.js';
import { Decisions, waitsOf } from './decisions.js';
import { StepModels } from './models.js';
import type { OpenAiAgentOptions } from './options.js';
import { type Interceptor, intercepting } from './overlay.js';
import { type AgentState, restore, serialize, UnsavedContext } from './state.js';
import { StepTools } from './tools.js';

const NOT_RUN = 'The call was approved, but the agent went on with no result of it.';

export function runStep(root: Agent, options: OpenAiAgentOptions, step: Step<AgentState>) {
  return new AgentStep(root, options, step).run();
}

class AgentStep {
  private readonly decisions = new Decisions();
  private readonly tools: StepTools;
  private readonly models: StepModels;

  constructor(
    private readonly root: Agent,
    private readonly options: OpenAiAgentOptions,
    private readonly step: Step<AgentState>,
  ) {
    this.tools = new StepTools(step, this.decisions, options);
    this.models = new StepModels(step, this.decisions);
  }

  async run(): Promise<StepEnd<AgentState>> {
    const { tools, models, decisions, step } = this;
    const interceptor: Interceptor = {
      tool: (agent, tool) => tools.copy(agent, tool),
      model: (model) => models.watch(model),
      toolStarts: (agent, tool, call) => tools.starts(agent, tool, call),
      toolEnded: (agent, tool, call, output) => tools.ended(agent, tool, call, output),
      handedOff: (from, to) => void step.record.handoff(from.name, to.name),
    };
    try {
      const end = await intercepting(agentsOf(this.root), interceptor, () => this.advance());
      decisions.assertNoneInDoubt();
      await decisions.failRest(NOT_RUN);
      return end;
    } catch (error) {
      // Another worker may yet run the rest after a drain, or once a person has been asked again.
      step.signal.throwIfAborted();
      decisions.assertNoneInDoubt();
      await decisions.failRest(error);
      throw models.wasCut ? cutShort(error) : error;
    }
  }

  private async advance(): Promise<StepEnd<AgentState>> {
    const { root, options, step, models } = this;
    const { runner = new Runner(), runOptions = {} } = options;
    const { context: value, ...given } =
      typeof runOptions === 'function' ? await runOptions(step.runId) : runOptions;
    if ('session' in given)
      throw new TypeError("openAiAgent takes no session. Pass the history as the run's input.");
    const context = new UnsavedContext(value);
    const { input = '', serialized } = step.state;
    let sdkState = serialized === undefined ? undefined : await restore(root, serialized, context);
    if (sdkState) await this.decisions.apply(sdkState, step.replies);

    // The first request needs no checkpoint, unless replies came before it.
    let hasProgress = step.replies.length > 0;
    const filter = given.callModelInputFilter ?? runner.config.callModelInputFilter;
    const beforeModel: CallModelInputFilter = async (args) => {
      if (hasProgress && sdkState) await this.checkpoint(sdkState);
      hasProgress = models.isAssistantsTurn = true;
      return filter ? filter(args) : args.modelData;
    };
    const result = await this.watched(runner).run(root, sdkState ?? input, {
      ...given,
      context,
      stream: true,
      signal: step.signal,
      callModelInputFilter: Object.assign(beforeModel, filter),
    });
    sdkState = result.state;
    // The events have been recorded at their source. Unread, they would pile up.
    const events = result[Symbol.asyncIterator]();
    while (!(await events.next()).done);
    await result.completed;
    step.signal.throwIfAborted();

    const waits = waitsOf(sdkState, options, this.tools.of);
    if (waits.length > 0) return { state: this.stateOf(sdkState), waits };
    const output: unknown = result.finalOutput;
    if (models.wasCut || output === undefined) throw new Error('The agent stopped without a final output.');
    await this.tools.endSuspended();
    return { output };
  }

  private async checkpoint(sdkState: RunState<unknown, Agent>): Promise<void> {
    const { decisions, step } = this;
    decisions.assertNoneInDoubt();
    await this.tools.endSuspended();
    // A checkpoint here would send the provider the approval again after a crash, with no reply to hold it back.
    if (decisions.awaitsProvider && !this.models.hasAssistantAnswered) return;
    await decisions.failRest(NOT_RUN);
    await step.save(() => this.stateOf(sdkState));
  }

  private stateOf(sdkState: RunState<unknown, Agent>): AgentState {
    return { ...this.step.state, input: undefined, serialized: serialize(sdkState) };
  }

  /** A runner like the user's, whose models are recorded. Sub-agents inherit them. */
  private watched(runner: Runner): Runner {
    const { model, modelProvider } = runner.config;
    const watched = new Runner({
      ...runner.config,
      model: typeof model === 'object' ? this.models.watch(model) : model,
      modelProvider: {
        getModel: async (name) => this.models.watch(await modelProvider.getModel(name), name || undefined),
      },
    });
    watched.emit = runner.emit.bind(runner);
    return watched;
  }
}

const cutShort = (cause: unknown) => new Error("The model's answer was cut at its length limit.", { cause });
