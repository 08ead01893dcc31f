/** One call of `streamText`: from the start, a pause or a checkpoint, to the next pause or the end. The SDK runs the loop. */
import { type ModelMessage, type PrepareStepFunction, stepCountIs, streamText } from 'ai';
import type { Step, StepEnd } from '../kit/agent-handler.js';
import type { AgentOptions } from '../kit/options.js';
import type { Wait } from '../kit/waiting.js';
import { afterSteps, resumedCallbacks, tellFinished } from './callbacks.js';
import { storableMessages } from './messages.js';
import { Replies } from './replies.js';
import { reviveSteps, type SavedStep, saveStep } from './saved-steps.js';
import { carriedSettings, carry, nextMessages, responseMessages, type State } from './state.js';
import { StreamRecorder } from './stream-recorder.js';
import { hookTools } from './tools.js';
import {
  type Fields,
  IS_V7,
  listOf,
  type Tools,
  outputOf,
  type SdkStep,
  type Settings,
  type StreamPart,
} from './versions.js';
import { answeredBy, waitsOf } from './waits.js';

const DEFAULT_STEPS = 20;
const CUT_SHORT = ['length', 'content-filter', 'error', 'interrupted'];

/** Thrown from `prepareStep`, which is the only way to end a call between its approved tools and the model. */
const HALT = new Error('Runfeed ended this call before its next step.');

export class StreamCall {
  private readonly state: State;
  private readonly replies: Replies | undefined;
  private readonly recorder: StreamRecorder;
  private readonly carried: Fields;
  private earlier: SdkStep[] = [];
  private readonly own: SdkStep[] = [];
  private prompt: ModelMessage[] = [];
  /** In version 6 a step's response begins with the messages that this call has added before it. */
  private addedMessages = 0;
  /** The last finished step. It joins the state later, since in `onStepFinish` the SDK would swallow an error. */
  private unsaved: Parameters<typeof saveStep> | undefined;
  private isPrepared = false;
  /** Whether `stopWhen` was met by the step that paused. */
  private isStopped = false;
  private stoppedBy: unknown = 'stop-condition';
  private failure: { error: unknown } | undefined;

  constructor(
    private readonly settings: Settings,
    private readonly options: AgentOptions,
    private readonly step: Step<State>,
  ) {
    this.state = step.state;
    const last = this.state.steps.at(-1);
    this.replies = last && step.replies.length > 0 ? new Replies(last, settings, this.runsHere) : undefined;
    this.recorder = new StreamRecorder(step.record, this.replies, settings.streamRetries !== undefined);
    this.carried = carriedSettings(this.state, settings);
  }

  async run(): Promise<StepEnd<State>> {
    try {
      await this.takeReplies();
      await this.stream();
    } catch (error) {
      await this.replies?.endProvided(error);
      throw error;
    }
    return this.end();
  }

  private readonly runsHere = (name: string) => !answeredBy(name, this.settings, this.options);

  private get stopWhen() {
    return listOf(this.settings.stopWhen ?? stepCountIs(DEFAULT_STEPS));
  }

  private async takeReplies(): Promise<void> {
    const { state, replies } = this;
    await replies?.take(state.waiting, this.step.replies);
    state.waiting = [];
    this.prompt = nextMessages(state);
    if (replies?.approvals.length) this.prompt.push({ role: 'tool', content: replies.approvals });
    this.reviveEarlier();
  }

  private reviveEarlier(): void {
    const {
      experimental_context,
      runtimeContext = {},
      toolsContext = {},
    } = { ...this.settings, ...this.carried } as Fields;
    this.earlier = reviveSteps(
      this.state.steps,
      IS_V7 ? { runtimeContext, toolsContext } : { experimental_context },
    );
  }

  private async stream(): Promise<void> {
    const { settings, step, replies, runsHere, recorder } = this;
    const isResumed = this.earlier.length > 0;
    const abortSignal = AbortSignal.any([step.signal, ...listOf(settings.abortSignal)]);
    const result = streamText({
      ...settings,
      ...this.carried,
      ...(isResumed && resumedCallbacks(settings, () => this.earlier)),
      ...({ onEnd: undefined, onFinish: undefined, onStepEnd: undefined } as object),
      // A signature guards approvals that come from a browser. These come from the claim, and an edit would break it.
      experimental_toolApprovalSecret: undefined,
      messages: this.prompt,
      tools:
        settings.tools &&
        hookTools(settings.tools, { replies, runsHere, onRun: (id) => recorder.toolRuns(id) }),
      abortSignal,
      stopWhen: isResumed ? ({ steps }) => this.isStopped || this.mustStop(steps) : this.stopWhen,
      prepareStep: (event) => this.prepareStep(event),
      onStepFinish: (finished) => this.stepFinished(finished),
      onError: async (event) => {
        await step.record.modelFailed(event.error);
        return settings.onError?.(event);
      },
      experimental_transform: [...listOf(settings.experimental_transform), () => this.recording()],
    });
    await result.consumeStream({ onError: (error) => void (this.failure ??= { error }) });
    abortSignal.throwIfAborted();
    if (this.failure) throw this.failure.error;
  }

  /** Version 7 makes its transforms anew for each retry, and tells of one in no other way. */
  private recording(): TransformStream<StreamPart, StreamPart> {
    return new TransformStream({
      start: () => this.step.record.discardText(),
      transform: async (part, controller) => {
        if (part.type === 'error' && part.error === HALT) return;
        if (part.type === 'start-step') this.failure = undefined;
        if (part.type === 'error') this.failure ??= { error: part.error };
        if (part.type === 'abort')
          this.failure ??= { error: new Error(part.reason ?? 'The agent was aborted.') };
        if (part.type === 'finish') this.stoppedBy = (part as Fields).stoppedBy;
        await this.recorder.take(part);
        controller.enqueue(part);
      },
    });
  }

  private async mustStop(own: SdkStep[]): Promise<boolean> {
    const steps = [...this.earlier, ...own];
    return (await Promise.all(this.stopWhen.map(async (isMet) => isMet({ steps })))).some(Boolean);
  }

  private async prepareStep(event: Parameters<PrepareStepFunction<Tools, Fields>>[0]) {
    const { state, settings } = this;
    const goesOn = await this.beforeStep(event.messages).catch((error: unknown) => {
      this.failure = { error };
    });
    if (!goesOn) throw HALT;
    if ((event as Fields).experimental_steeringMessages)
      state.rewritten = { at: state.steps.length, messages: storableMessages(event.messages) };
    const prepared = await settings.prepareStep?.({
      ...afterSteps(this.earlier, event),
      ...(IS_V7 && {
        initialInstructions: settings.instructions ?? settings.system,
        initialMessages: state.input,
        responseMessages: responseMessages(state.steps) as typeof event.responseMessages,
      }),
    });
    if (prepared) carry(state, settings, prepared);
    this.recorder.modelAsked();
    return prepared;
  }

  /** Checkpoints what came before the step, and tells whether to take it. */
  private async beforeStep(messages: ModelMessage[]): Promise<boolean> {
    const { replies } = this;
    const isFirst = !this.isPrepared;
    this.isPrepared = true;
    this.step.signal.throwIfAborted();
    this.keepStep();
    // The SDK goes on past a provider's request for approval if the step also ran a tool.
    if (!isFirst) return (await this.waits()).length === 0 && this.save();
    if (!replies) return true;

    const added = messages.slice(this.prompt.length).filter(({ role }) => role === 'tool');
    this.addedMessages = added.length;
    await replies.ran(added);
    this.reviveEarlier();
    this.isStopped = await this.mustStop([]);
    // The provider runs its approved calls in the next step, and until then the checkpoint must keep their replies.
    if (replies.provided.size > 0) return true;
    return !this.isStopped && (await this.waits()).length === 0 && this.save();
  }

  private async save(): Promise<true> {
    await this.step.save(() => this.state);
    return true;
  }

  /** The step is numbered as one of the whole run before the agent's own callbacks see it. */
  private async stepFinished(step: SdkStep): Promise<void> {
    const { settings, earlier, own } = this;
    const { messages } = step.response;
    const added = IS_V7 ? messages : messages.slice(this.addedMessages);
    this.addedMessages = messages.length;
    this.unsaved = [step, added];
    const before = (own.at(-1) ?? earlier.at(-1))?.response.messages ?? [];
    if (!IS_V7) Object.assign(step.response, { messages: [...before, ...added] });
    own.push(Object.assign(step, { stepNumber: earlier.length + own.length }));
    await (settings.onStepEnd ?? settings.onStepFinish)?.(step);
  }

  private keepStep(): void {
    if (this.unsaved) this.state.steps.push(saveStep(...this.unsaved));
    this.unsaved = undefined;
  }

  private waits(): Promise<Wait[]> {
    return waitsOf(this.state.steps.at(-1) as SavedStep, this.settings, this.options);
  }

  private async end(): Promise<StepEnd<State>> {
    const { state, settings } = this;
    this.keepStep();
    const steps = [...this.earlier, ...this.own];
    const last = steps.at(-1);
    if (!last) throw new Error('The agent ended before its first step.');
    const { text, response, usage, finishReason } = last;
    const isCutShort = CUT_SHORT.includes(finishReason);
    const waits = isCutShort ? [] : await this.waits();
    if (waits.length > 0) return { state: { ...state, waiting: waits.map(({ id }) => id) }, waits };

    const parsing = outputOf(settings)?.parseCompleteOutput({ text }, { response, usage, finishReason });
    await tellFinished(settings, steps, {
      ...(parsing && { output: (await parsing.catch(() => undefined)) as unknown }),
      ...(IS_V7 && { stoppedBy: this.stoppedBy }),
    });
    if (isCutShort)
      throw new Error(`The model's answer was cut short: its finish reason is ${finishReason}.`);
    return { output: parsing ? ((await parsing) as unknown) : text };
  }
}
