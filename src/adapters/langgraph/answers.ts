/** What a model's message says, in Runfeed's terms. */
import { type AIMessage, BaseMessage } from '@langchain/core/messages';
import type { ModelAnswer } from '../kit/recorder.js';

/** Providers differ in where and how they say it. */
const FINISH_FIELDS = [
  'normalized_finish_reason',
  'finish_reason',
  'stop_reason',
  'stopReason',
  'finishReason',
  'done_reason',
];
const CUT_SHORT = /^(length|max_tokens|max_output_tokens|.*context.*exceeded)$/i;

const firstText = (values: unknown[]) =>
  values.find((value): value is string => typeof value === 'string' && value !== '');

function finishOf(metadata: Record<string, unknown>): string | undefined {
  const incomplete = metadata.incomplete_details as { reason?: unknown } | null | undefined;
  const reason = firstText([incomplete?.reason, ...FINISH_FIELDS.map((field) => metadata[field])]);
  return reason && CUT_SHORT.test(reason) ? 'length' : reason;
}

export function toModelAnswer(
  message: AIMessage,
  info: object | undefined,
  askedModel: unknown,
): ModelAnswer {
  const metadata: Record<string, unknown> = { ...info, ...message.response_metadata };
  const usage = message.usage_metadata;
  return {
    model: firstText([metadata.model_name, metadata.model, askedModel]),
    input_tokens: usage?.input_tokens,
    output_tokens: usage?.output_tokens,
    cache_read_input_tokens: usage?.input_token_details?.cache_read,
    cache_creation_input_tokens: usage?.input_token_details?.cache_creation,
    reasoning_tokens: usage?.output_token_details?.reasoning,
    has_tool_calls: Boolean(message.tool_calls?.length),
    finish_reason: finishOf(metadata),
  };
}

export function wordsOf(message: BaseMessage): { text: string; reasoning: string } {
  const aside = firstText([message.additional_kwargs.reasoning_content]) ?? '';
  if (typeof message.content === 'string') return { text: message.content, reasoning: aside };
  const words = { text: '', reasoning: '' };
  for (const block of message.contentBlocks) {
    if (block.type === 'text') words.text += block.text;
    if (block.type === 'reasoning') words.reasoning += firstText([block.reasoning]) ?? '';
  }
  return { text: words.text, reasoning: words.reasoning || aside };
}

/** The structured response, or else the text of the last message, or else all that the graph gave. */
export function finalAnswer(output: unknown, wasCutShort: boolean): unknown {
  const { structuredResponse, messages } = (output ?? {}) as Record<string, unknown>;
  const last: unknown = Array.isArray(messages) ? messages.at(-1) : undefined;
  const message = BaseMessage.isInstance(last) && ['ai', 'tool'].includes(last.type) ? last : undefined;
  if (wasCutShort || (message && finishOf({ ...message.response_metadata }) === 'length'))
    throw new Error('The model\'s answer was cut short (finish reason "length").');
  return structuredResponse ?? (message ? message.text : output);
}
