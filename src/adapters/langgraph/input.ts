/** From a run's input to the graph's. Whoever starts a run must not decide anything with it. */
import {
  type BaseMessage,
  type BaseMessageLike,
  coerceMessageLikeToMessage,
  ToolMessage,
} from '@langchain/core/messages';
import { isJsonObject, type Json, type JsonObject } from '../../domain/json.js';
import { type Graph, hasChannel } from './graph.js';

const COMMAND_FIELDS = ['resume', 'goto', 'decisions'];
/** LangGraph's own, which send a graph straight to its tools. */
const STEERING_FIELDS = ['jumpTo', 'lg_tool_call', '__interrupt__', '__resume__'];
const CALL_LISTS = ['tool_calls', 'tool_call_chunks'];
const CALL_BLOCKS: unknown[] = ['tool_call', 'tool_call_chunk', 'tool_use', 'function_call'];

function refuse(what: string): never {
  throw new Error(`The run's input holds ${what}. Only the answer to a pause can decide a call.`);
}

export function toGraphInput(input: Json, graph: Graph): unknown {
  if (isJsonObject(input)) {
    const isForeign = (field: string) => field in input && !hasChannel(graph, field);
    if (COMMAND_FIELDS.some(isForeign)) refuse('a resume command or an approval');
  }
  if (unansweredIn(input).length > 0) refuse('an unanswered tool call');
  // To LangGraph, no input means to resume.
  if (input === null) return {};
  if (isJsonObject(input) || !hasChannel(graph, 'messages')) return input;
  return { messages: typeof input === 'string' ? [{ role: 'user', content: input }] : input };
}

/** The ids of the calls that have no result. It looks everywhere, because a graph may keep messages under any name. */
function unansweredIn(value: Json | undefined): unknown[] {
  if (Array.isArray(value)) return unansweredInList(value);
  if (!isJsonObject(value)) return [];
  if ('lg_name' in value || STEERING_FIELDS.some((field) => field in value)) refuse('a command to the graph');
  if (value.type === 'mcp_approval_response') refuse('an approval');
  return [...ownCalls(value), ...Object.values(value).flatMap(unansweredIn)];
}

function ownCalls(value: JsonObject): unknown[] {
  const calls = CALL_LISTS.flatMap((field) => value[field] ?? []);
  if (CALL_BLOCKS.includes(value.type)) calls.push(value);
  return calls.map((call) => (isJsonObject(call) ? (call.call_id ?? call.id) : undefined));
}

function unansweredInList(items: Json[]): unknown[] {
  const open = new Set<unknown>();
  const answerIds = new Set<string>();
  for (const item of items) {
    const message = open.size + answerIds.size > 0 ? toMessage(item) : undefined;
    // A later message with the same id replaces or removes the result.
    if (message?.id && answerIds.has(message.id)) refuse('an unanswered tool call');
    if (ToolMessage.isInstance(message) && typeof message.tool_call_id === 'string') {
      open.delete(message.tool_call_id);
      if (message.id) answerIds.add(message.id);
    }
    for (const id of unansweredIn(item)) open.add(id);
  }
  return [...open];
}

function toMessage(item: Json): BaseMessage | undefined {
  try {
    return coerceMessageLikeToMessage(item as BaseMessageLike);
  } catch {
    return undefined;
  }
}
