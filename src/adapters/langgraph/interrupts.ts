/** From a graph's interrupts to waits, and from their replies to the values that resume it. */
import type { ToolCall } from '@langchain/core/messages';
import type { Interrupt } from '@langchain/langgraph';
import { recordable } from '../../client/recordable.js';
import { stringifyJson } from '../../domain/json.js';
import type { Reply } from '../kit/agent-handler.js';
import type { Wait } from '../kit/waiting.js';
import type { Place } from './thread.js';

/** An interrupt that is asked about. */
export interface Open extends Place {
  id: string;
  /**
   * `batch` and `call` are the two modes of `humanInTheLoopMiddleware`. In `node`, a node asks in the form of `batch` and then
   * acts by itself. `json` is a question whose schema takes no text.
   */
  form: 'batch' | 'call' | 'node' | 'text' | 'json';
  waits: (Wait & { allowed?: string[] })[];
}

interface Schema {
  type?: unknown;
  const?: string;
  oneOf?: Schema[];
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
}

interface Action {
  name: string;
  args: unknown;
}

interface Request extends Partial<Action> {
  type?: unknown;
  tool_call_id?: unknown;
  actionRequests?: Action[];
  reviewConfigs?: { actionName?: string; allowedDecisions?: string[]; argsSchema?: unknown }[];
}

const textOf = (args: unknown) => stringifyJson(recordable(args).json ?? null);

function toWait(
  id: string,
  { name, args }: Action,
  allowed: string[] = [],
  argsSchema?: unknown,
): Open['waits'][number] {
  const canRun = allowed.includes('approve') || allowed.includes('edit');
  const kind = !canRun && allowed.includes('respond') ? 'input' : 'approval';
  const schema = argsSchema && kind === 'approval' ? () => argsSchema : undefined;
  return { kind, id, name, params: args, editable: allowed.includes('edit'), allowed, schema };
}

/** @param calls those that the model has just made, if a middleware interrupted. It asks without their ids. */
export function toOpen(interrupt: Interrupt, place: Place, calls: ToolCall[] | undefined): Open {
  const { id = '' } = interrupt;
  const value: unknown = interrupt.value;
  const schema = interrupt.response_schema as Schema | undefined;
  const { type, tool_call_id, name, args, actionRequests, reviewConfigs } = (value ?? {}) as Request;
  const open = (form: Open['form'], waits: Open['waits']) => ({ ...place, id, form, waits });

  if (type === 'tool_approval' && typeof tool_call_id === 'string' && name && schema) {
    const allowed = (schema.oneOf ?? schema.anyOf ?? [schema]).flatMap(
      (each) => each.properties?.type?.const ?? [],
    );
    return open('call', [toWait(tool_call_id, { name, args }, allowed)]);
  }
  if (Array.isArray(actionRequests) && actionRequests.length > 0 && Array.isArray(reviewConfigs)) {
    const left = [...(calls ?? [])];
    const ids = actionRequests.map((action) => {
      const at = left.findIndex(
        (call) => call.name === action.name && textOf(call.args) === textOf(action.args),
      );
      return at < 0 ? undefined : left.splice(at, 1)[0]?.id;
    });
    const waits = actionRequests.map((action, at) => {
      const config = reviewConfigs.find(({ actionName }) => actionName === action.name);
      return toWait(ids[at] ?? `${id}-${at}`, action, config?.allowedDecisions, config?.argsSchema);
    });
    return open(ids.every(Boolean) ? 'batch' : 'node', waits);
  }
  const form = schema?.type === undefined || schema.type === 'string' ? 'text' : 'json';
  return open(form, [{ kind: 'input', id, name: 'interrupt', params: value, schema: () => schema }]);
}

/** @param replies one for each of its waits. */
export function toResumeValue({ form, waits }: Open, replies: Reply[]): unknown {
  if (form === 'text') return answerOf(replies[0]);
  if (form === 'json') return parsed(answerOf(replies[0]));
  const decisions = waits.map((wait, at) => toDecision(form, wait, replies[at] as Reply));
  return form === 'call' ? decisions[0] : { decisions };
}

/** Any value in place of a missing answer could pass for a yes. */
export function answerOf(reply: Reply | undefined): unknown {
  if (reply?.type === 'answered' && 'result' in reply.outcome) return reply.outcome.result;
  throw new Error("Nobody answered the graph's question in time.");
}

/** A schema that is no flat form is asked without one, and so answered in text. */
function parsed(answer: unknown): unknown {
  try {
    return typeof answer === 'string' ? JSON.parse(answer) : answer;
  } catch {
    throw new Error("The graph's question has a schema, and its answer is not JSON.");
  }
}

function toDecision(
  form: Open['form'],
  { name, params, allowed = [] }: Open['waits'][number],
  reply: Reply,
): object {
  const letThrough = (edit?: unknown) => {
    if (edit === undefined && (allowed.includes('approve') || !allowed.includes('edit')))
      return { type: 'approve' };
    return {
      type: 'edit',
      [form === 'call' ? 'edited_action' : 'editedAction']: { name, args: edit ?? params },
    };
  };
  switch (reply.type) {
    case 'answered': {
      const { outcome } = reply;
      return { type: 'respond', message: String('error' in outcome ? outcome.error : outcome.result) };
    }
    case 'rejected':
      // Where the middleware takes no rejection, the call is stopped at its tool.
      return form === 'node' || allowed.includes('reject')
        ? { type: 'reject', message: reply.reason }
        : letThrough();
    case 'approved': {
      if (form === 'node') return letThrough(reply.changedParams);
      // The tool gets the approved arguments in any case. In `call` mode, an edit that does not fit would end the graph.
      const isShown = form === 'batch' && typeof reply.shownEdit === 'object';
      return letThrough(isShown ? reply.shownEdit : undefined);
    }
  }
}
