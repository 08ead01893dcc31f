/** What the last step left unanswered. */
import {
  asSchema,
  type FlexibleSchema,
  isDeepEqualData,
  type ToolApprovalRequest,
  type ToolCallPart,
} from 'ai';
import type { AgentOptions } from '../kit/options.js';
import { assertOwnId, kindOfTool, type Wait } from '../kit/waiting.js';
import { partsOf, toJson } from './messages.js';
import type { SavedStep } from './saved-steps.js';
import type { CallerTool, Settings } from './versions.js';

export const toolOf = ({ tools = {} }: Settings, name: string): CallerTool | undefined =>
  Object.hasOwn(tools, name) ? tools[name] : undefined;

/** Undefined for a tool that the worker runs. */
export function answeredBy(name: string, settings: Settings, options: AgentOptions) {
  const tool = toolOf(settings, name);
  const canRun = tool?.execute ?? tool?.experimental_toolCaller?.bind;
  return kindOfTool(name, options) ?? (canRun ? undefined : 'client_tool');
}

/** The call's open request for approval. In version 7 the agent's own policy may have decided it already. */
export function requestFor({ messages }: SavedStep, id: string): ToolApprovalRequest | undefined {
  const decided = partsOf(messages, 'tool-approval-response').map(({ approvalId }) => approvalId);
  return partsOf(messages, 'tool-approval-request').find(
    ({ toolCallId, approvalId }) => toolCallId === id && !decided.includes(approvalId),
  );
}

/** Arguments as the tool gets them, after its schema's defaults and transforms. Throws if they do not fit. */
export async function parseInput(name: string, params: unknown, settings: Settings): Promise<unknown> {
  const parsed = await asSchema(toolOf(settings, name)?.inputSchema).validate?.(params);
  if (parsed && !parsed.success) throw parsed.error;
  const input: unknown = parsed ? parsed.value : params;
  const refine = settings.experimental_refineToolInput?.[name];
  return refine ? refine(input) : input;
}

/** What the tool would get, unless its schema would not take that back as an edit. Then it is what the model wrote. */
async function shownParams(call: ToolCallPart, request: ToolApprovalRequest, settings: Settings) {
  if (request.inputSchemaInput === undefined) return call.input;
  const again = await parseInput(call.toolName, toJson(call.input), settings).catch(() => undefined);
  return isDeepEqualData(again, call.input) ? call.input : request.inputSchemaInput;
}

const sourceOf = (schema: FlexibleSchema | undefined) => schema && (() => asSchema(schema).jsonSchema);

export async function waitsOf(step: SavedStep, settings: Settings, options: AgentOptions): Promise<Wait[]> {
  const calls = partsOf(step.messages, 'tool-call');
  const answered = new Set(partsOf(step.messages, 'tool-result').map(({ toolCallId }) => toolCallId));
  const ids = calls.map(({ toolCallId }) => toolCallId);
  const waits: Wait[] = [];
  for (const call of calls) {
    const { toolCallId: id, toolName: name, providerExecuted } = call;
    const request = requestFor(step, id);
    const kind = providerExecuted ? undefined : answeredBy(name, settings, options);
    if (request || kind) assertOwnId({ id, name }, ids);
    if (answered.has(id)) continue;
    const { inputSchema, outputSchema } = toolOf(settings, name) ?? {};
    if (request) {
      const params = await shownParams(call, request, settings);
      waits.push({
        kind: 'approval',
        id,
        name,
        params,
        editable: !providerExecuted && !kind,
        schema: sourceOf(inputSchema),
      });
    } else if (kind) waits.push({ kind, id, name, params: call.input, schema: sourceOf(outputSchema) });
    else if (!providerExecuted)
      throw new Error(
        `${name} was not run: the model's answer ended as ${String(step.details.finishReason)}.`,
      );
  }
  return waits;
}
