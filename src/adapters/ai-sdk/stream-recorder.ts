import type { ToolOutcome } from '../kit/outcomes.js';
import type { RecordedCall, Recorder } from '../kit/recorder.js';
import type { Replies } from './replies.js';
import type { StreamPart } from './versions.js';

interface Call extends RecordedCall {
  params: unknown;
  isLogged: boolean;
  /** Whether the provider is running it, with no approval to wait for. */
  isUnderWay: boolean;
}

/** Records the parts of one `streamText` call, as they are after the agent's own transforms. */
export class StreamRecorder {
  /** The current step's, by id. */
  private readonly calls = new Map<string, Call>();
  /** The SDK starts a tool ahead of the stream. Its event waits for the text that came before it. */
  private readonly runningEarly = new Set<string>();
  private hasStepped = false;
  private askedAt = 0;
  private answeredAt: number | undefined;

  constructor(
    private readonly record: Recorder,
    private readonly replies: Replies | undefined,
    /** A retry closes the text that it replaces as if that were whole, so the end of a block then proves nothing. */
    private readonly mayRetry: boolean,
  ) {}

  modelAsked(): void {
    [this.askedAt, this.answeredAt] = [performance.now(), undefined];
    this.calls.clear();
    this.runningEarly.clear();
  }

  toolRuns(id: string): void {
    this.answeredAt ??= performance.now();
    const call = this.calls.get(id);
    if (call) void this.logStart(call);
    else this.runningEarly.add(id);
  }

  async take(part: StreamPart): Promise<void> {
    // What comes before the first step is about approved calls, which `once` records.
    if (!(this.hasStepped ||= part.type === 'start-step')) return;
    switch (part.type) {
      case 'text-delta':
        return this.record.text(part.id, part.text);
      case 'text-end':
        return this.mayRetry ? undefined : this.record.endText(part.id);
      case 'reasoning-delta':
        return this.record.reasoning(part.text);
      case 'tool-call': {
        const { toolCallId: id, toolName: name } = part;
        const call = {
          id,
          name,
          params: part.input as unknown,
          isLogged: false,
          isUnderWay: !!part.providerExecuted,
        };
        this.calls.set(id, call);
        if (this.mayRetry) await this.record.endText();
        return this.runningEarly.delete(id) ? this.logStart(call) : undefined;
      }
      case 'tool-approval-request': {
        const call = this.calls.get(part.toolCall.toolCallId);
        if (call) call.isUnderWay = false;
        return;
      }
      case 'tool-result':
        return part.preliminary ? undefined : this.toolEnded(part, { result: part.output });
      case 'tool-error':
        return this.toolEnded(part, { error: part.error });
      case 'tool-output-denied':
        return this.toolEnded(part, { error: "The agent's own policy denied this call." });
      case 'finish-step':
        return this.stepEnded(part);
      default:
    }
  }

  private async toolEnded(
    part: { toolCallId: string; toolName: string },
    outcome: ToolOutcome,
  ): Promise<void> {
    const { toolCallId: id, toolName: name } = part;
    // `once` writes the events of an approved call.
    const end = this.replies?.provided.get(id);
    if (end) return void end(outcome);
    const call = this.calls.get(id);
    if (call) await this.logStart(call);
    await this.record.toolCompleted({ id, name }, outcome);
  }

  private async logStart(call: Call): Promise<void> {
    if (call.isLogged) return;
    call.isLogged = true;
    await this.record.toolStarted(call, call.params);
  }

  private async stepEnded({
    usage,
    response,
    finishReason,
  }: StreamPart & { type: 'finish-step' }): Promise<void> {
    await this.record.endText();
    for (const call of this.calls.values())
      if (call.isUnderWay && !this.replies?.provided.has(call.id)) await this.logStart(call);
    await this.replies?.endProvided('The provider gave no result for this call.');
    await this.record.modelAnswered({
      model: response.modelId,
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      cache_read_input_tokens: usage.inputTokenDetails.cacheReadTokens,
      cache_creation_input_tokens: usage.inputTokenDetails.cacheWriteTokens,
      reasoning_tokens: usage.outputTokenDetails.reasoningTokens,
      duration_ms: Math.round((this.answeredAt ?? performance.now()) - this.askedAt),
      has_tool_calls: this.calls.size > 0,
      finish_reason: finishReason,
    });
  }
}
