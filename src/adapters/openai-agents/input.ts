import { type AgentInputItem, protocol } from '@openai/agents';
import { isJsonObject, type Json, stringifyJson } from '../../domain/json.js';

/** The type of the item that answers each type of call. */
const ANSWERS: Partial<Record<string, string>> = {
  function_call: 'function_call_result',
  computer_call: 'computer_call_result',
  shell_call: 'shell_call_output',
  apply_patch_call: 'apply_patch_call_output',
};

const refusal = (fault: string) => new Error(`The run's input ${fault}.`);

/** Throws for what would decide a call. A string is only ever a prompt. */
export function toAgentInput(input: Json): string | AgentInputItem[] {
  if (isRunState(input)) throw refusal('is a serialised run state, which only a checkpoint may hold');
  if (typeof input === 'string') return input;
  if (!Array.isArray(input)) throw refusal('must be a prompt or a list of input items');
  const items = (JSON.parse(stringifyJson(input)) as unknown[]).map(toItem);
  if (items.some(isApproval)) throw refusal('holds an approval, which only a pause may give');
  if (hasUnansweredCall(items)) throw refusal('holds a tool call with no result');
  return items;
}

function isRunState(input: Json): boolean {
  if (typeof input === 'string') return /^\s*\{\s*"\$schemaVersion"/.test(input);
  return isJsonObject(input) && '$schemaVersion' in input;
}

function toItem(value: unknown, at: number): AgentInputItem {
  const parsed = protocol.ModelItem.safeParse(value);
  // The provider gets an unknown item as it is, so that could be anything.
  if (!parsed.success || parsed.data.type === 'unknown') throw refusal(`has no input item at index ${at}`);
  return parsed.data;
}

/** The provider reads an item's type from its `providerData` too. */
function isApproval(item: AgentInputItem): boolean {
  const types: unknown[] = [item.type === 'hosted_tool_call' && item.name, item.providerData?.type];
  return types.some((type) => type === 'mcp_approval_request' || type === 'mcp_approval_response');
}

function hasUnansweredCall(items: AgentInputItem[]): boolean {
  const awaited = new Set<string>();
  for (const item of items) {
    if (!('callId' in item)) continue;
    const answer = ANSWERS[item.type];
    if (answer) awaited.add(`${answer} ${item.callId}`);
    else awaited.delete(`${item.type} ${item.callId}`);
  }
  return awaited.size > 0;
}
