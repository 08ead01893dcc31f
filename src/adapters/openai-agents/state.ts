/** What a checkpoint holds. The application's context is no part of it. */
import { type Agent, type AgentInputItem, RunContext, RunState, Usage } from '@openai/agents';

export interface AgentState {
  /** Present only until the SDK has a state of its own. */
  input?: string | AgentInputItem[];
  /** The SDK's `RunState`. */
  serialized?: string;
  /** Each call id of the run, and the id that the model gave that call. */
  callIds: Map<string, string>;
  /** By call id: the arguments as an approver edited them, for the model to see. */
  edits: Map<string, string>;
  /** The calls that have had their answer, each by its agent and its id. */
  decided: Set<string>;
  /** The names of sub-agents' tools that wait for a pause, by call id. */
  suspended: Map<string, string>;
}

export const newState = (input: AgentState['input']): AgentState => ({
  input,
  callIds: new Map(),
  edits: new Map(),
  decided: new Set(),
  suspended: new Map(),
});

/** How the SDK serialises a context. Its declarations leave this out. */
interface Serializing {
  _toJSONForRunState(this: RunContext, agents: Map<Agent, string>): object;
}

/** Leaves the application's value out of every state, also out of those that the SDK serialises for sub-agents. */
export class UnsavedContext extends RunContext {
  /** The agents of the last state that was serialised with this context. */
  agents: Agent[] = [];

  _createFork(): RunContext {
    return new UnsavedContext(this.context);
  }

  _toJSONForRunState(agents: Map<Agent, string>): object {
    this.agents = [...agents.keys()];
    const json = (RunContext.prototype as unknown as Serializing)._toJSONForRunState.call(this, agents);
    return { ...json, context: {} };
  }
}

interface Serialized {
  context: { context: unknown; usage: ConstructorParameters<typeof Usage>[0] };
  pendingAgentToolRuns?: Record<string, string>;
}

/** A sub-agent can have a context of its own, which is no `UnsavedContext`. */
function withoutContexts({ context, pendingAgentToolRuns = {}, ...rest }: Serialized): string {
  const nested = Object.entries(pendingAgentToolRuns).map(([key, text]): [string, string] => [
    key,
    withoutContexts(JSON.parse(text) as Serialized),
  ]);
  return JSON.stringify({
    ...rest,
    context: { ...context, context: {} },
    pendingAgentToolRuns: Object.fromEntries(nested),
  });
}

export const serialize = (state: RunState<unknown, Agent>): string => withoutContexts(state.toJSON());

export function restore(agent: Agent, serialized: string, context: RunContext) {
  context.usage = new Usage((JSON.parse(serialized) as Serialized).context.usage);
  return RunState.fromStringWithContext<unknown, Agent>(agent, serialized, context);
}
