import type { ModelMessage } from 'ai';
import { isJsonObject, type Json } from '../../domain/json.js';
import { toJson } from './messages.js';

/** The run's input is a prompt, a list of model messages, or an object with either as `prompt` or `messages`. */
export function toMessages(input: Json): ModelMessage[] {
  const given = isJsonObject(input) ? (input.messages ?? input.prompt) : input;
  if (typeof given === 'string') return [{ role: 'user', content: given }];
  if (!Array.isArray(given) || given.length === 0) throw notMessages();

  const unanswered = new Set<unknown>();
  for (const message of given) {
    const content = isJsonObject(message) ? message.content : undefined;
    if (typeof content === 'string') continue;
    if (!Array.isArray(content)) throw notMessages();
    for (const { type, toolCallId } of content.filter(isJsonObject)) {
      if (type === 'tool-approval-request' || type === 'tool-approval-response')
        throw new Error(
          "The run's input holds a tool approval. Only the answer to a pause can decide a call.",
        );
      if (type === 'tool-call') unanswered.add(toolCallId);
      if (type === 'tool-result') unanswered.delete(toolCallId);
    }
  }
  if (unanswered.size > 0) throw new Error("The run's input holds a tool call that has no result.");
  return toJson(given) as ModelMessage[];
}

const notMessages = () =>
  new Error(
    "The run's input must be a prompt or a list of model messages. Put UI messages through convertToModelMessages first.",
  );
