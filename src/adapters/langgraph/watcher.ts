import { BaseCallbackHandler, type HandleLLMNewTokenCallbackFields } from '@langchain/core/callbacks/base';
import { AIMessage, type BaseMessage, type ToolCall, ToolMessage } from '@langchain/core/messages';
import type { ChatGeneration, LLMResult } from '@langchain/core/outputs';
import { isGraphInterrupt } from '@langchain/langgraph';
import type { Recorder } from '../kit/recorder.js';
import { toModelAnswer, wordsOf } from './answers.js';
import { type Calls, Postponement } from './calls.js';
import { placeOf } from './thread.js';
import { IN_TOOL } from './tool-hook.js';

type Metadata = Record<string, unknown>;

interface ModelCall {
  began: number;
  model: unknown;
  /** False for a model inside a tool, whose words are a tool's result, and for one that works for a middleware. */
  isAssistant: boolean;
  streamed: { text: boolean; reasoning: boolean };
}

const UNSTREAMED_TAGS = ['nostream', 'langsmith:nostream'];

/** Stops a reviewed call that has got past the hook. It is apart from the watcher, whose errors must not end a run. */
export class ToolGuard extends BaseCallbackHandler {
  name = 'runfeed_guard';
  override awaitHandlers = true;
  override raiseError = true;

  constructor(private readonly calls: Calls) {
    super();
  }

  override copy(): this {
    return this;
  }

  override handleToolStart(...[, , , , , metadata, name, id]: unknown[]): void {
    const { graph } = placeOf((metadata as Metadata | undefined)?.langgraph_checkpoint_ns);
    if (this.calls.isReviewed(graph, id as string | undefined, name as string | undefined))
      throw new Error(
        `${String(name)} comes from another copy of @langchain/core, so it cannot be held to its approval.`,
      );
  }
}

/** Records what the models of a graph do, in subgraphs too, and notes what its interrupts do not say. */
export class Watcher extends BaseCallbackHandler {
  name = 'runfeed';
  override awaitHandlers = true;
  /** Makes a model stream when a node only invokes it. */
  lc_prefer_streaming = true;
  /** By task, the calls that a middleware is looking at. */
  readonly callsUnderReview = new Map<string, ToolCall[]>();
  /** Whether a subgraph stopped at a breakpoint. It says so only by an interrupt with no value. */
  sawBreakpoint = false;
  /** Interrupts that have been seen, and the ids of the chains that they go up through. */
  private readonly passing = new Set<unknown>();
  private readonly models = new Map<string, ModelCall>();

  constructor(
    private readonly record: Recorder,
    private readonly calls: Calls,
    private readonly signal: AbortSignal,
    /** Whether the assistant's last answer reached the length limit. */
    public isCutShort: boolean,
  ) {
    super();
  }

  override copy(): this {
    return this;
  }

  override handleChainStart(...[, inputs, , , , metadata]: unknown[]): void {
    const { langgraph_node: node, langgraph_checkpoint_ns: namespace } = (metadata ?? {}) as Metadata;
    if (typeof node !== 'string' || !node.endsWith('.after_model')) return;
    const { messages } = (inputs ?? {}) as { messages?: unknown };
    if (!Array.isArray(messages)) return;
    const { task } = placeOf(namespace);
    const calls = (messages as unknown[]).findLast((each) => AIMessage.isInstance(each))?.tool_calls;
    if (calls && !this.callsUnderReview.has(task)) this.callsUnderReview.set(task, calls);
  }

  /** A graph merges the interrupts of its tasks into a new one, so a breakpoint is one that came up from nowhere. */
  override handleChainError(error: unknown, runId: string, parentId?: string): void {
    if (!isGraphInterrupt(error)) return;
    const isPassedOn = error instanceof Postponement || this.passing.has(error) || this.passing.has(runId);
    this.sawBreakpoint ||= !isPassedOn && error.interrupts.length === 0;
    this.passing.add(error).add(parentId);
  }

  override async handleChatModelStart(
    _model: unknown,
    [prompt = []]: BaseMessage[][],
    runId: string,
    _parent?: string,
    _extra?: Metadata,
    tags: string[] = [],
    metadata: Metadata = {},
  ): Promise<void> {
    const isAside =
      metadata[IN_TOOL] || metadata.lc_source || tags.some((tag) => UNSTREAMED_TAGS.includes(tag));
    this.models.set(runId, {
      began: performance.now(),
      model: metadata.ls_model_name,
      isAssistant: !isAside,
      streamed: { text: false, reasoning: false },
    });
    const latest = prompt.slice(prompt.findLastIndex((each) => AIMessage.isInstance(each)) + 1);
    const ids = latest.flatMap((each) => (ToolMessage.isInstance(each) ? each.tool_call_id : []));
    await this.calls.modelGotResults(placeOf(metadata.langgraph_checkpoint_ns).graph, ids);
  }

  override async handleLLMNewToken(
    token: string,
    _index: unknown,
    runId: string,
    _parent?: string,
    _tags?: string[],
    { chunk }: HandleLLMNewTokenCallbackFields = {},
  ): Promise<void> {
    const call = this.models.get(runId);
    if (!call?.isAssistant) return;
    const { text, reasoning } =
      chunk && 'message' in chunk ? wordsOf(chunk.message) : { text: token, reasoning: '' };
    call.streamed.text ||= text !== '';
    call.streamed.reasoning ||= reasoning !== '';
    await Promise.all([this.record.reasoning(reasoning), this.record.text(runId, text)]);
  }

  override async handleLLMEnd({ generations }: LLMResult, runId: string): Promise<void> {
    const call = this.models.get(runId);
    this.models.delete(runId);
    const { message, generationInfo } = (generations[0]?.[0] ?? {}) as Partial<ChatGeneration>;
    if (!call || !AIMessage.isInstance(message)) return;
    const answer = toModelAnswer(message, generationInfo, call.model);
    if (call.isAssistant) {
      const { text, reasoning } = wordsOf(message);
      if (!call.streamed.reasoning) await this.record.reasoning(reasoning);
      if (!call.streamed.text) await this.record.text(runId, text);
      await this.record.endText(runId);
      this.isCutShort = answer.finish_reason === 'length';
    }
    await this.recordProviderTools(message);
    await this.record.modelAnswered({ ...answer, duration_ms: Math.round(performance.now() - call.began) });
  }

  /** The graph never gets the text of a failed answer, so whatever follows replaces it. */
  override async handleLLMError(error: unknown, runId: string): Promise<void> {
    if (!this.models.delete(runId) || this.signal.aborted) return;
    await this.record.discardText(runId);
    await this.record.modelFailed(error);
  }

  private async recordProviderTools(message: AIMessage): Promise<void> {
    const names = new Map<string, string>();
    for (const block of message.contentBlocks) {
      if (block.type === 'server_tool_call') {
        const { name, id = name, args } = block;
        names.set(id, name);
        await this.record.toolStarted({ id, name }, args);
      } else if (block.type === 'server_tool_call_result') {
        const { toolCallId: id, status, output } = block;
        const outcome = status === 'error' ? { error: output } : { result: output };
        await this.record.toolCompleted({ id, name: names.get(id) ?? 'provider_tool' }, outcome);
      }
    }
  }
}
