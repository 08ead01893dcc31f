/** Brings the answers to a pause into the conversation. The SDK runs the approved calls, each inside its `once`. */
import type { ModelMessage, ToolApprovalRequest, ToolCallPart, ToolContent, ToolResultPart } from 'ai';
import type { Approved, Reply } from '../kit/agent-handler.js';
import type { ToolOutcome } from '../kit/recorder.js';
import { partsOf, storable, storableMessages, toJson } from './messages.js';
import { addContent, type SavedStep } from './saved-steps.js';
import { type Settings, wordsFor } from './versions.js';
import { parseInput, requestFor, toolOf } from './waits.js';

interface LocalCall {
  call: ToolCallPart;
  once: Approved['once'];
  /** May hold real values, so it goes to the tool and nowhere else. */
  input: unknown;
  outcome?: ToolOutcome;
}

interface ProviderCall {
  settle: (outcome: ToolOutcome) => void;
  recorded: Promise<unknown>;
}

const unwrap = (outcome: ToolOutcome): unknown => {
  if ('error' in outcome) throw outcome.error;
  return outcome.result;
};

async function lastOf(result: unknown): Promise<unknown> {
  if (typeof result !== 'object' || result === null || !(Symbol.asyncIterator in result)) return result;
  let last: unknown;
  for await (last of result as AsyncIterable<unknown>);
  return last;
}

export class Replies {
  /** The approved calls that the SDK is to run. Models reuse ids, so this is empty before the model is called. */
  readonly local = new Map<string, LocalCall>();
  /** The approved calls that the provider runs during the next request. */
  readonly provided = new Map<string, ProviderCall>();
  /** For the end of the prompt, where the SDK looks for them. They are never saved: a decision counts only from the claim. */
  readonly approvals: ToolContent = [];
  /** Why the run must not go on, which the SDK would take for a tool's own error. */
  private failure: { error: unknown } | undefined;

  constructor(
    private readonly step: SavedStep,
    private readonly settings: Settings,
    private readonly runsHere: (name: string) => boolean,
  ) {}

  async take(waiting: string[], replies: Reply[]): Promise<void> {
    const isAnyInDoubt = replies.some((reply) => reply.type === 'approved' && reply.progress === 'started');
    for (const [at, id] of waiting.entries()) await this.takeOne(id, replies[at] as Reply, isAnyInDoubt);
  }

  private async takeOne(id: string, reply: Reply, isAnyInDoubt: boolean): Promise<void> {
    const call = partsOf(this.step.messages, 'tool-call').find(({ toolCallId }) => toolCallId === id);
    if (!call) throw new Error("The run's checkpoint lacks a call that it waits for.");
    if (reply.type === 'answered') return this.addResult(call, reply.outcome);
    const request = requestFor(this.step, id) as ToolApprovalRequest;
    if (reply.type === 'rejected') this.reject(call, request, reply.reason);
    else await this.approve(call, request, reply, isAnyInDoubt);
  }

  private async approve(
    call: ToolCallPart,
    request: ToolApprovalRequest,
    reply: Approved,
    isAnyInDoubt: boolean,
  ): Promise<void> {
    // With a call in doubt this claim never reaches the model, so a provider's call must not be logged as started.
    if (call.providerExecuted && isAnyInDoubt && reply.progress === 'not_started') return;
    if (call.providerExecuted) return this.approveProvided(call, request, reply);
    if (this.runsHere(call.toolName)) return this.approveLocal(call, request, reply);
    // Someone else runs it, so it now waits for its result as a call that needs no approval does.
    this.withdraw(request);
  }

  /** In place of the tool's `execute`. */
  async execute(approved: LocalCall, tool: (input: unknown) => unknown): Promise<unknown> {
    approved.outcome = await this.guarded(approved.once(() => lastOf(tool(approved.input))));
    return unwrap(approved.outcome);
  }

  /** Takes the messages in which the SDK reports on the approved calls. */
  async ran(added: ModelMessage[]): Promise<void> {
    const results = partsOf(added, 'tool-result');
    for (const [id, approved] of this.local) {
      // The SDK asks the agent's own policy again, which may now refuse.
      const { output } = results.find(({ toolCallId }) => toolCallId === id) ?? {};
      const why =
        output?.type === 'execution-denied' ? output.reason : output && 'value' in output && output.value;
      approved.outcome ??= await approved.once(() =>
        unwrap({ error: why || 'The agent did not run this call.' }),
      );
    }
    if (this.failure) throw this.failure.error;
    this.step.messages.push(...storableMessages(added));
    for (const { call, outcome } of this.local.values()) {
      call.input = storable(call.input);
      this.addOutcome(call, outcome as ToolOutcome);
    }
    this.local.clear();
  }

  /** Logs as failed what the provider has not reported on by the end of its answer. */
  async endProvided(error: unknown): Promise<void> {
    const calls = [...this.provided.values()];
    this.provided.clear();
    for (const { settle } of calls) settle({ error });
    await Promise.all(calls.map(({ recorded }) => recorded));
  }

  /** Lets the other calls run first. */
  private guarded(outcome: Promise<ToolOutcome>): Promise<ToolOutcome> {
    return outcome.catch((error: unknown) => (this.failure ??= { error }));
  }

  private reject(call: ToolCallPart, { approvalId }: ToolApprovalRequest, reason: string): void {
    const { toolCallId, toolName, providerExecuted } = call;
    this.say(
      providerExecuted
        ? { type: 'tool-approval-response', approvalId, approved: false, reason, providerExecuted }
        : { type: 'tool-result', toolCallId, toolName, output: { type: 'execution-denied', reason } },
    );
  }

  private async approveLocal(
    call: ToolCallPart,
    request: ToolApprovalRequest,
    reply: Approved,
  ): Promise<void> {
    const { changedParams, shownEdit, once } = reply;
    const parse = (params: unknown) => parseInput(call.toolName, params, this.settings);
    let input: unknown;
    try {
      if (shownEdit !== undefined) call.input = request.inputSchemaInput = shownEdit;
      if (request.inputSchemaInput !== undefined) call.input = await parse(request.inputSchemaInput);
      input = changedParams === shownEdit ? call.input : await parse(changedParams);
    } catch (cause) {
      // A schema's complaint may quote the real values.
      const detail = changedParams === shownEdit ? `: ${wordsFor(cause)}` : '.';
      const error = new Error(`The approved arguments do not fit the tool's input schema${detail}`);
      return this.addResult(call, await once(() => unwrap({ error })));
    }
    this.local.set(call.toolCallId, { call, once, input });
    this.approvals.push({ type: 'tool-approval-response', approvalId: request.approvalId, approved: true });
  }

  /** Sending the approval is what runs the call, so it is sent only once the call's start is in the log. */
  private async approveProvided(
    call: ToolCallPart,
    request: ToolApprovalRequest,
    reply: Approved,
  ): Promise<void> {
    let settle: ProviderCall['settle'] = () => undefined;
    const reported = new Promise<ToolOutcome>((resolve) => (settle = resolve));
    let start: (value: undefined) => void = () => undefined;
    const started = new Promise<undefined>((resolve) => (start = resolve));
    const recorded = this.guarded(reply.once(() => (start(undefined), reported.then(unwrap))));
    const earlier = await Promise.race([started, recorded]);
    if (earlier) {
      this.withdraw(request);
      return this.addResult(call, earlier);
    }
    this.provided.set(call.toolCallId, { settle, recorded });
    const { approvalId } = request;
    this.say({ type: 'tool-approval-response', approvalId, approved: true, providerExecuted: true });
  }

  private async addResult(call: ToolCallPart, outcome: ToolOutcome): Promise<void> {
    const { toolCallId, toolName, providerExecuted } = call;
    const output = await this.toOutput(call, outcome);
    const result: ToolResultPart = { type: 'tool-result', toolCallId, toolName, output };
    if (providerExecuted) this.assistantParts().push(result);
    else this.say(result);
    this.addOutcome(call, outcome);
  }

  private async toOutput(call: ToolCallPart, outcome: ToolOutcome): Promise<ToolResultPart['output']> {
    if ('error' in outcome) return { type: 'error-text', value: wordsFor(outcome.error) };
    const output = toJson(outcome.result);
    const tool = toolOf(this.settings, call.toolName);
    if (tool?.toModelOutput)
      return tool.toModelOutput({ toolCallId: call.toolCallId, input: call.input, output });
    return typeof output === 'string'
      ? { type: 'text', value: output }
      : { type: 'json', value: output as null };
  }

  private addOutcome({ toolCallId, toolName }: ToolCallPart, outcome: ToolOutcome): void {
    const ending =
      'error' in outcome
        ? { type: 'tool-error', ...outcome }
        : { type: 'tool-result', output: outcome.result };
    const dynamic = toolOf(this.settings, toolName)?.type === 'dynamic';
    addContent(this.step, [{ toolCallId, toolName, dynamic, ...ending }]);
  }

  private say(part: ToolContent[number]): void {
    this.step.messages.push(...storableMessages([{ role: 'tool', content: [part] }]));
  }

  private withdraw(request: ToolApprovalRequest): void {
    const parts = this.assistantParts();
    parts.splice(parts.indexOf(request), 1);
  }

  private assistantParts(): object[] {
    return this.step.messages.find(({ role }) => role === 'assistant')?.content as object[];
  }
}
