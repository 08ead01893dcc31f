/** Records the model requests of one step. Unlike the SDK's stream, this sees sub-agents too, and can hold a model back. */
import type { AgentOutputItem, Model, ModelRequest, ModelResponse, StreamEvent } from '@openai/agents';
import type { Step } from '../kit/agent-handler.js';
import { withMethods } from '../kit/copies.js';
import { fromModel, toModel } from './call-ids.js';
import { toHostedRun } from './calls.js';
import { type Decisions, settle } from './decisions.js';
import { readRaw } from './raw-events.js';
import type { AgentState } from './state.js';

type Response = Pick<ModelResponse, 'output' | 'providerData'> & {
  usage: Extract<StreamEvent, { type: 'response_done' }>['response']['usage'];
};

/** One try at a request. */
interface Attempt {
  request: ModelRequest;
  /** Whether its text is the assistant's. A sub-agent's is a tool's result. */
  isAssistant: boolean;
  began: number;
  model?: string;
  finishReason?: string;
  hasText?: boolean;
  hasReasoning?: boolean;
}

const CALLS = ['function_call', 'hosted_tool_call', 'computer_call', 'shell_call', 'apply_patch_call'];

export class StepModels {
  /** Whether the assistant's last answer reached the length limit. */
  wasCut = false;
  /** From the moment that the run's own agent is about to ask its model, to the answer. No sub-agent runs then. */
  isAssistantsTurn = false;
  hasAssistantAnswered = false;
  private readonly watched = new WeakSet<Model>();

  constructor(
    private readonly step: Step<AgentState>,
    private readonly decisions: Decisions,
  ) {}

  watch(model: Model, name?: string): Model {
    if (this.watched.has(model)) return model;
    const watched = withMethods(model, {
      getResponse: (request) => this.respond(model, this.attempt(request, false, name)),
      getStreamedResponse: (request) =>
        this.stream(model, this.attempt(request, this.isAssistantsTurn, name)),
    });
    this.watched.add(watched);
    return watched;
  }

  private attempt(request: ModelRequest, isAssistant: boolean, model?: string): Attempt {
    return { request, isAssistant, model, began: performance.now() };
  }

  private async respond(model: Model, attempt: Attempt): Promise<ModelResponse> {
    try {
      const response = await model.getResponse(toModel(attempt.request, this.step.state));
      return { ...response, output: await this.answered(attempt, response) };
    } catch (error) {
      await this.failed(error);
      throw error;
    }
  }

  private async *stream(model: Model, attempt: Attempt): AsyncIterable<StreamEvent> {
    const { record, state } = this.step;
    if (attempt.isAssistant) await record.discardText();
    try {
      for await (const event of model.getStreamedResponse(toModel(attempt.request, state))) {
        if (event.type === 'response_done') {
          yield {
            ...event,
            response: { ...event.response, output: await this.answered(attempt, event.response) },
          };
          continue;
        }
        if (event.type === 'model') await this.noteRaw(attempt, event.event);
        if (event.type === 'output_text_delta' && attempt.isAssistant) {
          attempt.hasText = true;
          await record.text(event.itemId ?? '', event.delta);
        }
        yield event;
      }
    } catch (error) {
      await this.failed(error);
      throw error;
    }
  }

  private async noteRaw(attempt: Attempt, raw: unknown): Promise<void> {
    const { model = attempt.model, finishReason = attempt.finishReason, reasoning } = readRaw(raw);
    Object.assign(attempt, { model, finishReason });
    if (attempt.isAssistant) this.wasCut = finishReason === 'length';
    if (!reasoning) return;
    attempt.hasReasoning = true;
    await this.step.record.reasoning(reasoning);
  }

  private async failed(error: unknown): Promise<void> {
    if (!this.step.signal.aborted) await this.step.record.modelFailed(error);
  }

  /** Gives the output that the SDK is to go on with. */
  private async answered<Item extends AgentOutputItem>(
    attempt: Attempt,
    { output, usage, providerData }: Response & { output: Item[] },
  ): Promise<Item[]> {
    const { record, state } = this.step;
    await this.noteRaw(attempt, providerData);
    for (const [at, item] of output.entries()) await this.noteItem(attempt, item, at);
    if (attempt.isAssistant) {
      this.isAssistantsTurn = false;
      this.hasAssistantAnswered = true;
      await record.endText();
    }
    await record.modelAnswered({
      model: attempt.model,
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      cache_read_input_tokens: detail(usage.inputTokensDetails, 'cached_tokens'),
      reasoning_tokens: detail(usage.outputTokensDetails, 'reasoning_tokens'),
      duration_ms: Math.round(performance.now() - attempt.began),
      has_tool_calls: output.some(({ type }) => CALLS.includes(type ?? '')),
      finish_reason: attempt.finishReason,
    });
    return fromModel<Item>(output, attempt.request, state);
  }

  /** Records what was not streamed. */
  private async noteItem(attempt: Attempt, item: AgentOutputItem, at: number): Promise<void> {
    const { record } = this.step;
    if (item.type === 'reasoning' && !attempt.hasReasoning) {
      const parts = item.rawContent?.length ? item.rawContent : item.content;
      await record.reasoning(parts.map(({ text }) => text).join(''));
    } else if ('role' in item && item.role === 'assistant' && attempt.isAssistant) {
      this.wasCut ||= item.status === 'incomplete';
      for (const part of attempt.hasText ? [] : item.content)
        if (part.type === 'output_text') await record.text(String(at), part.text);
    } else if (item.type === 'hosted_tool_call') {
      const run = toHostedRun(item);
      if (!run) return;
      const decision = run.approvalId ? this.decisions.find(run.approvalId) : undefined;
      if (decision) return settle(decision, run.outcome);
      await record.toolStarted(run, run.params);
      await record.toolCompleted(run, run.outcome);
    }
  }
}

type Details = Record<string, number>;

/** The sum of one figure, or undefined if the provider does not tell it. */
function detail(details: Details | Details[] | undefined, name: string): number | undefined {
  const figures = [details ?? []].flat().flatMap((each) => each[name] ?? []);
  return figures.length > 0 ? figures.reduce((sum, figure) => sum + figure) : undefined;
}
