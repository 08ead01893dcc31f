// Joins the AI SDK to Runfeed: its stream becomes events, and its approval requests become a pause.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { streamText } from 'ai';
import { agent, price } from './agent.js';

/** Runs the agent until it is done, or needs an approval. */
export async function advance(run, messages) {
  const result = streamText({
    ...agent,
    messages,
    abortSignal: run.signal,
    async experimental_onToolCallStart({ toolCall: { toolName, toolCallId, input } }) {
      await nextTurn(); // This runs ahead of the stream. Let the loop below record the text that came first.
      await run.append('tool.started', { tool_name: toolName, params: input }, toolCallId);
    },
    async experimental_onToolCallFinish({ toolCall, success, output, durationMs }) {
      const data = { tool_name: toolCall.toolName, success, output, duration_ms: Math.round(durationMs) };
      await run.append('tool.completed', data, toolCall.toolCallId);
    },
  });

  // A step goes on after its first approval request, so read to the end before pausing.
  const tool_calls = [];
  let message;
  for await (const part of result.fullStream) {
    switch (part.type) {
      case 'text-start':
        message = { message_id: crypto.randomUUID(), text: '' };
        break;
      case 'text-delta':
        message.text += part.text;
        await run.append('message.delta', { ...message, text: part.text });
        break;
      case 'text-end':
        await run.append('message.completed', message);
        break;
      case 'finish-step':
        await run.append('llm.completed', usageOf(part));
        break;
      case 'tool-approval-request': {
        const { toolCallId, toolName, input } = part.toolCall;
        tool_calls.push({ id: toolCallId, name: toolName, params: input, editable: true });
        break;
      }
      case 'error':
        throw part.error;
    }
  }

  if (tool_calls.length === 0) return result.text;
  const checkpoint = [...messages, ...(await result.response).messages];
  await run.pause({ kind: 'approval', tool_calls, reason: 'Refunds need approval.', checkpoint });
}

/** The conversation from the checkpoint, with the decisions added and any edited arguments in place of the model's. */
export function withDecisions({ checkpoint: messages, tool_calls, outcome }) {
  const decisions = [];
  for (const part of messages.findLast(({ role }) => role === 'assistant').content) {
    const call = tool_calls.find(({ id }) => id === part.toolCallId);
    if (call && part.type === 'tool-call') part.input = call.edited_params ?? call.params;
    if (call && part.type === 'tool-approval-request') {
      decisions.push({
        type: 'tool-approval-response',
        approvalId: part.approvalId,
        approved: call.approved === true,
        reason: call.reason ?? outcome,
      });
    }
  }
  return [...messages, { role: 'tool', content: decisions }];
}

function usageOf({ usage: { inputTokens = 0, outputTokens = 0 }, finishReason }) {
  return {
    input_tokens: inputTokens,
    output_tokens: outputTokens,
    cost_usd: (inputTokens * price.input + outputTokens * price.output) / 1e6,
    has_tool_calls: finishReason === 'tool-calls',
  };
}
