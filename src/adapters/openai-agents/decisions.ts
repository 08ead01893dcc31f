/** From the SDK's interruptions to waits, and from their replies back. */
import { isDeepStrictEqual } from 'node:util';
import type { Agent, FunctionTool, RunState, RunToolApprovalItem } from '@openai/agents';
import { errorText } from '../../client/recordable.js';
import { parseJson, stringifyJson } from '../../domain/json.js';
import type { Reply } from '../kit/agent-handler.js';
import type { End } from '../kit/approved.js';
import type { AgentOptions } from '../kit/options.js';
import type { ToolOutcome } from '../kit/outcomes.js';
import { soleSchema } from '../kit/schemas.js';
import { kindOfTool, type Wait } from '../kit/waiting.js';
import { idOf, isSubAgentCall, paramsOf } from './calls.js';

type State = RunState<unknown, Agent>;

const isFunction = (item: RunToolApprovalItem) => item.rawItem.type === 'function_call';
const isHosted = (item: RunToolApprovalItem) => item.rawItem.type === 'hosted_tool_call';
const isEditable = (item: RunToolApprovalItem) => isFunction(item) && !isSubAgentCall(item.agent, item);

/**
 * The provider runs an approved call within its agent's next model request, which any other wait would put off until the
 * approval is gone. So those are asked about last, for one agent at a time. Sub-agents come first in the SDK's list.
 */
function nextInterruptions(state: State): RunToolApprovalItem[] {
  const all = state.getInterruptions();
  const local = all.filter((item) => !isHosted(item));
  return local.length > 0 ? local : all.filter(({ agent }) => agent === all[0]?.agent);
}

export function waitsOf(
  state: State,
  options: AgentOptions,
  toolsOf: (agent: object) => FunctionTool[],
): Wait[] {
  return nextInterruptions(state).map((item) => {
    const { rawItem } = item;
    const name = ('name' in rawItem ? rawItem.name : item.name) ?? rawItem.type;
    const kind = (isFunction(item) && kindOfTool(name, options)) || 'approval';
    const tools = toolsOf(item.agent).filter((tool) => tool.name === name);
    const schema = () =>
      soleSchema(tools.map((tool) => (kind === 'input' ? tool.outputSchema : tool.parameters)));
    return { kind, id: idOf(rawItem), name, params: paramsOf(rawItem), editable: isEditable(item), schema };
  });
}

export interface Decision {
  item: RunToolApprovalItem;
  reply: Reply;
  /** The arguments to run, if they are not the model's. */
  changedArguments?: string;
  /** Whether a tool has taken it up, or none will. */
  isTaken: boolean;
  /** For a call that the SDK or the provider runs with no way in between: ends its `once`. */
  end?: End;
}

/** The replies that one step began with. */
export class Decisions {
  private all: Decision[] = [];
  /** The errors of the calls that an earlier worker left started. */
  private readonly doubts: unknown[] = [];

  /** A call in doubt stays undecided, so the SDK runs the others and stops again before it asks that agent's model. */
  async apply(state: State, replies: Reply[]): Promise<void> {
    const items = nextInterruptions(state);
    if (items.length !== replies.length)
      throw new Error("The run's checkpoint is not that of its last pause.");
    this.all = items.map((item, at) => {
      const reply = replies[at] as Reply;
      return { item, reply, changedArguments: changedArguments(item, reply), isTaken: false };
    });
    for (const decision of this.all) {
      const { reply } = decision;
      if (reply.type !== 'approved' || reply.progress !== 'started') continue;
      decision.isTaken = true;
      await reply.once(() => undefined).catch((error: unknown) => this.doubts.push(error));
    }
    // Nothing but its own policy would hold back an undecided call of another type.
    if (!this.all.every(({ item }) => isFunction(item))) this.assertNoneInDoubt();
    for (const decision of this.all.filter(({ isTaken }) => !isTaken)) {
      const message = await this.whyNotRun(decision);
      decision.isTaken = message !== undefined;
      if (message === undefined) state.approve(decision.item);
      else state.reject(decision.item, { message });
    }
  }

  assertNoneInDoubt(): void {
    if (this.doubts.length > 0) throw this.doubts[0];
  }

  /** Whether the provider has yet to tell what came of an approved call. */
  get awaitsProvider(): boolean {
    return this.all.some(({ item, isTaken }) => isHosted(item) && !isTaken);
  }

  /** Whether a call of this tool has still to be taken up, or is in doubt. */
  concerns(agent: Agent, toolName: string): boolean {
    return this.all.some(
      ({ item, isTaken }) =>
        item.agent === agent &&
        item.rawItem.type === 'function_call' &&
        item.rawItem.name === toolName &&
        (!isTaken || this.doubts.length > 0),
    );
  }

  /** A hosted call has no `agent` to go by, and the provider's ids are unique. */
  find(id: string, agent?: Agent): Decision | undefined {
    return this.all.find(
      ({ item, isTaken }) =>
        !isTaken && idOf(item.rawItem) === id && (agent ? item.agent === agent : isHosted(item)),
    );
  }

  /** Events under such an id would count as the progress of a call that was asked about. */
  isAskedId(id: string): boolean {
    return this.all.some(({ item }) => idOf(item.rawItem) === id);
  }

  /** Logs each approved call that nothing took up as failed. */
  async failRest(error: unknown): Promise<void> {
    for (const decision of this.all.filter(({ isTaken }) => !isTaken)) await settle(decision, { error });
  }

  /** What the model is told in place of running the call. Undefined if the SDK is to go ahead. */
  private async whyNotRun(decision: Decision): Promise<string | undefined> {
    const { item, reply } = decision;
    if (reply.type === 'rejected') return reply.reason;
    if (reply.type === 'answered') return undefined;
    if (decision.changedArguments !== undefined && !isEditable(item) && reply.progress === 'not_started') {
      const error =
        'This call was not run, because its tool cannot take other arguments than those of the model.';
      await settle(decision, { error });
      return error;
    }
    if (isFunction(item)) return undefined;
    const begun = await reply.begin();
    if ('error' in begun) return `This call has been tried, and failed: ${errorText(begun.error)}`;
    if ('result' in begun) return `This call has run already. Its result: ${errorText(begun.result)}`;
    decision.end = begun.end;
    return undefined;
  }
}

/** Takes a decision up, with an outcome that is known. */
export async function settle(decision: Decision, outcome: ToolOutcome): Promise<void> {
  const { reply, end } = decision;
  decision.isTaken = true;
  if (end) await end(outcome);
  else if (reply.type === 'approved') await reply.settle(outcome);
}

function changedArguments({ rawItem }: RunToolApprovalItem, reply: Reply): string | undefined {
  if (reply.type !== 'approved' || reply.changedParams === undefined) return undefined;
  const text = stringifyJson(reply.changedParams);
  const isSame = isDeepStrictEqual(parseJson(text), parseJson(stringifyJson(paramsOf(rawItem) ?? {})));
  return isSame ? undefined : text;
}
