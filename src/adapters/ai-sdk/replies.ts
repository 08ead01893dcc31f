/** Brings the answers to a pause into the conversation. The SDK runs the approved calls, each inside its `once`. */
import type { ModelMessage, ToolApprovalRequest, ToolCallPart, ToolContent, ToolResultPart } from 'ai';
import { RESULT_IN_LOG } from '../../client/approved-calls.js';
import type { Reply } from '../kit/agent-handler.js';
import type { Approved, End } from '../kit/approved.js';
import { type ToolOutcome, unwrap } from '../kit/outcomes.js';
import { partsOf, storable, storableMessages, toJson } from './messages.js';
import { addContent, type SavedStep } from './saved-steps.js';
import { type Settings, wordsFor } from './versions.js';
import { parseInput, requestFor, toolOf } from './waits.js';

interface LocalCall {
  call: ToolCallPart;
  approval: Approved;
  /** May hold real values, so it goes to the tool and nowhere else. */
  input: unknown;
  outcome?: ToolOutcome;
}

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
  readonly provided = new Map<string, End>();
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

  /** Runs an approved call, in place of its tool's own `execute`. */
  async execute(approved: LocalCall, tool: (input: unknown) => unknown): Promise<unknown> {
    approved.outcome = await this.guarded(approved.approval.once(() => lastOf(tool(approved.input))));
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
      approved.outcome ??= await approved.approval.settle({
        error: why || 'The agent did not run this call.',
      });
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
    const ends = [...this.provided.values()];
    this.provided.clear();
    await Promise.all(ends.map((end) => end({ error })));
  }

  /** Keeps a failure for `ran` to throw, so that the other calls run first. */
  private guarded<Outcome>(outcome: Promise<Outcome>): Promise<Outcome | ToolOutcome> {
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
    const { changedParams, shownEdit, hasRealValues } = reply;
    const parse = (params: unknown) => parseInput(call.toolName, params, this.settings);
    let input: unknown;
    try {
      if (shownEdit !== undefined) call.input = request.inputSchemaInput = shownEdit;
      if (request.inputSchemaInput !== undefined) call.input = await parse(request.inputSchemaInput);
      input = hasRealValues ? await parse(changedParams) : call.input;
    } catch (cause) {
      // A schema's complaint may quote the real values.
      const detail = hasRealValues ? '.' : `: ${wordsFor(cause)}`;
      const error = new Error(`The approved arguments do not fit the tool's input schema${detail}`);
      return this.addResult(call, await reply.settle({ error }));
    }
    if (reply.progress === 'completed') return this.addEarlierResult(call, await reply.once(() => undefined));
    this.local.set(call.toolCallId, { call, approval: reply, input });
    this.approvals.push({ type: 'tool-approval-response', approvalId: request.approvalId, approved: true });
  }

  /** Sending the approval is what runs the call, so it is sent only once the call's start is in the log. */
  private async approveProvided(
    call: ToolCallPart,
    request: ToolApprovalRequest,
    reply: Approved,
  ): Promise<void> {
    const begun = await this.guarded(reply.begin());
    if (!('end' in begun)) {
      this.withdraw(request);
      return this.addEarlierResult(call, begun);
    }
    this.provided.set(call.toolCallId, (outcome) => this.guarded(begun.end(outcome)));
    const { approvalId } = request;
    this.say({ type: 'tool-approval-response', approvalId, approved: true, providerExecuted: true });
  }

  /** The log has a result as JSON, and perhaps cut, which is not what a tool's `toModelOutput` was written for. */
  private async addEarlierResult(call: ToolCallPart, outcome: ToolOutcome): Promise<void> {
    const lost = { type: 'text', value: RESULT_IN_LOG } as const;
    const isUnfit =
      'result' in outcome && outcome.isCut && toolOf(this.settings, call.toolName)?.toModelOutput;
    await this.addResult(
      call,
      outcome,
      isUnfit ? lost : await this.toOutput(call, outcome).catch(() => lost),
    );
  }

  private async addResult(
    call: ToolCallPart,
    outcome: ToolOutcome,
    told?: ToolResultPart['output'],
  ): Promise<void> {
    const { toolCallId, toolName, providerExecuted } = call;
    const output = told ?? (await this.toOutput(call, outcome));
    call.input = storable(call.input);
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
