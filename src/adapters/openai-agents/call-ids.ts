/**
 * The SDK keeps approvals by agent and call id, and Runfeed's log by call id alone, but each sub-agent's conversation can count
 * its calls from one. So an id that another conversation has used gets a suffix, which no model sees.
 */
import type { AgentInputItem, AgentOutputItem, ModelRequest } from '@openai/agents';
import { unusedId } from '../kit/waiting.js';
import type { AgentState } from './state.js';

type Item = AgentInputItem | AgentOutputItem;

const callIdOf = (item: Item) => ('callId' in item ? item.callId : undefined) ?? undefined;

/** The request with the model's own ids, and with each call's arguments as they were approved. */
export function toModel(request: ModelRequest, { callIds, edits }: AgentState): ModelRequest {
  if (typeof request.input === 'string') return request;
  const input = request.input.map((item) => {
    const id = callIdOf(item);
    if (id === undefined) return item;
    const [callId = id, edit] = [callIds.get(id), edits.get(id)];
    if (item.type === 'function_call' && edit !== undefined) return { ...item, callId, arguments: edit };
    return callId === id ? item : { ...item, callId };
  });
  return { ...request, input };
}

/** A model that repeats an id of its own conversation gets the same one, and the SDK judges that as usual. */
export function fromModel<Output extends Item>(
  output: Output[],
  { input }: ModelRequest,
  { callIds }: AgentState,
): Output[] {
  const earlier = typeof input === 'string' ? [] : input.flatMap((item) => callIdOf(item) ?? []);
  const own = new Map(earlier.map((id) => [callIds.get(id) ?? id, id]));
  return output.map((item) => {
    const given = callIdOf(item);
    if (given === undefined) return item;
    const callId = own.get(given) ?? unusedId(given, callIds);
    own.set(given, callId);
    callIds.set(callId, given);
    return callId === given ? item : { ...item, callId };
  });
}
