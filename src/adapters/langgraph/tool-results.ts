/** Between what a LangChain tool returns, and the outcome that is logged or kept. */
import { ToolMessage } from '@langchain/core/messages';
import { isCommand } from '@langchain/langgraph';
import { errorText } from '../../client/recordable.js';
import type { ToolOutcome } from '../kit/outcomes.js';
import type { Invocation } from './tool-hook.js';

/** An outcome that a checkpoint can hold. */
export type KeptOutcome = { result: unknown } | { error: string };

export const toKept = (outcome: ToolOutcome): KeptOutcome =>
  'error' in outcome ? { error: errorText(outcome.error) } : outcome;

/** What the model is to hear. A tool that updates the state has that among its update's messages. */
export function outcomeOf(output: unknown): KeptOutcome {
  const { messages } = (isCommand(output) ? (output.update ?? {}) : {}) as { messages?: unknown };
  const message = [output, messages].flat().findLast((each) => ToolMessage.isInstance(each));
  if (!message) return { result: isCommand(output) ? 'Done.' : output };
  return message.status === 'error' ? { error: message.text } : { result: message.content };
}

/** Whether `toOutput` gives all of it back. */
export const isWhole = (output: unknown): boolean =>
  ToolMessage.isInstance(output) && output.status !== 'error' && output.artifact === undefined;

const isBlock = (item: unknown) => typeof item === 'object' && item !== null && 'type' in item;

/** What a tool would have returned. */
export function toOutput({ id, name }: Pick<Invocation, 'id' | 'name'>, outcome: KeptOutcome): unknown {
  if (id === undefined) {
    if ('error' in outcome) throw new Error(outcome.error);
    return outcome.result;
  }
  const said = 'error' in outcome ? outcome.error : outcome.result;
  const isContent =
    typeof said === 'string' || (Array.isArray(said) && said.length > 0 && said.every(isBlock));
  return new ToolMessage({
    tool_call_id: id,
    name,
    status: 'error' in outcome ? 'error' : 'success',
    content: isContent ? (said as ToolMessage['content']) : JSON.stringify(said ?? null),
  });
}

/** Tells the model of an edit that its own message does not show. */
export function withEdit(output: unknown, edit: unknown): unknown {
  if (edit === undefined || !ToolMessage.isInstance(output)) return output;
  const text = `An approver changed the arguments to ${JSON.stringify(edit)}.\n`;
  const { content, tool_call_id, name, status, id } = output;
  const told = typeof content === 'string' ? text + content : [{ type: 'text', text }, ...content];
  return new ToolMessage({
    content: told,
    tool_call_id,
    name,
    status,
    id,
    artifact: output.artifact as unknown,
  });
}
