/** The SDK's kinds of tool call, read in one way. */
import type { Agent, protocol, RunToolApprovalItem, Tool } from '@openai/agents';
import { type Json, parseJson } from '../../domain/json.js';
import type { ToolOutcome } from '../kit/outcomes.js';

export type ToolCallItem = protocol.ToolCallItem;
type HostedCall = protocol.HostedToolCallItem;

/** What the provider tells of a call that it runs. */
interface HostedData {
  id?: string;
  name?: string;
  arguments?: string;
  action?: unknown;
  error?: unknown;
  approval_request_id?: string | null;
}

const hostedData = (call: HostedCall): HostedData => call.providerData ?? {};

export function idOf(call: ToolCallItem | RunToolApprovalItem['rawItem']): string {
  return (call.type === 'hosted_tool_call' ? (hostedData(call).id ?? call.id) : call.callId) ?? '';
}

export function paramsOf(call: ToolCallItem | RunToolApprovalItem['rawItem']): unknown {
  switch (call.type) {
    case 'function_call':
      return parseArguments(call.arguments);
    case 'hosted_tool_call': {
      const { arguments: text = call.arguments, action } = hostedData(call);
      return text === undefined ? action : parseArguments(text);
    }
    case 'computer_call':
      return call.actions?.length ? call.actions : call.action;
    case 'shell_call':
      return call.action;
    case 'apply_patch_call':
      return call.operation;
    default:
      return undefined;
  }
}

/** Arguments that are no JSON are shown as the model wrote them. */
export function parseArguments(text: string): Json {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

/** A call that the provider has run, or undefined for the items that only prepare one. */
export function toHostedRun(call: HostedCall) {
  if (['mcp_approval_request', 'mcp_list_tools'].includes(call.name)) return undefined;
  const { name = call.name.replace(/_call$/, ''), error, approval_request_id } = hostedData(call);
  const hasFailed = Boolean(error) || call.status === 'failed';
  const outcome: ToolOutcome = hasFailed ? { error: error ?? 'The call failed.' } : { result: call.output };
  return { id: idOf(call), name, params: paramsOf(call), outcome, approvalId: approval_request_id };
}

/** Whether `asTool` made it. */
export const isSubAgent = (tool: Tool): boolean => tool.type === 'function' && 'on' in tool;

export const isSubAgentCall = (agent: Pick<Agent, 'tools'>, { rawItem }: RunToolApprovalItem): boolean =>
  rawItem.type === 'function_call' &&
  agent.tools.some((tool) => tool.name === rawItem.name && isSubAgent(tool));
