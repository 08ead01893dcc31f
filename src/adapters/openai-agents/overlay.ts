/**
 * Puts a step between agents and their tools and models. Clones would not do, because a sub-agent's tool is bound to the
 * original. So an agent carries an overlay while any step uses it, which acts only for code that runs within a step.
 */
import { AsyncLocalStorage } from 'node:async_hooks';
import type { Agent, Model, RunContext, Tool } from '@openai/agents';
import type { ToolCallItem } from './calls.js';

export interface Interceptor {
  tool(agent: Agent, tool: Tool): Tool;
  model(model: Model): Model;
  toolStarts(agent: Agent, tool: Tool, call: ToolCallItem): void;
  toolEnded(agent: Agent, tool: Tool, call: ToolCallItem, output: string): void;
  handedOff(from: Agent, to: Agent): void;
}

const current = new AsyncLocalStorage<Interceptor>();
const overlays = new WeakMap<Agent, { users: number; remove: () => void }>();

export async function intercepting<Result>(
  agents: Agent[],
  interceptor: Interceptor,
  work: () => Promise<Result>,
): Promise<Result> {
  const releases: (() => void)[] = [];
  try {
    for (const agent of agents) releases.push(use(agent));
    return await current.run(interceptor, work);
  } finally {
    for (const release of releases) release();
  }
}

function use(agent: Agent): () => void {
  const overlay = overlays.get(agent) ?? { users: 0, remove: install(agent) };
  overlays.set(agent, overlay);
  overlay.users++;
  return () => {
    if (--overlay.users > 0) return;
    overlays.delete(agent);
    overlay.remove();
  };
}

/** Returns the way to put the agent back as it was. */
function install(agent: Agent): () => void {
  let { model } = agent;
  const ownGetAllTools = Object.getOwnPropertyDescriptor(agent, 'getAllTools');
  const getAllTools = agent.getAllTools.bind(agent);
  Object.defineProperties(agent, {
    model: {
      get: () => (typeof model === 'string' ? model : (current.getStore()?.model(model) ?? model)),
      set: (value: Agent['model']) => (model = value),
    },
    getAllTools: {
      configurable: true,
      value: async (...args: Parameters<Agent['getAllTools']>) =>
        (await getAllTools(...args)).map((tool) => current.getStore()?.tool(agent, tool) ?? tool),
    },
  });

  type Details = { toolCall: ToolCallItem };
  const onStart = (_: RunContext, tool: Tool, { toolCall }: Details) =>
    current.getStore()?.toolStarts(agent, tool, toolCall);
  const onEnd = (_: RunContext, tool: Tool, output: string, { toolCall }: Details) =>
    current.getStore()?.toolEnded(agent, tool, toolCall, output);
  const onHandoff = (_: RunContext, to: Agent) => current.getStore()?.handedOff(agent, to);
  const listen = (method: 'on' | 'off') => {
    agent[method]('agent_tool_start', onStart);
    agent[method]('agent_tool_end', onEnd);
    agent[method]('agent_handoff', onHandoff);
  };
  listen('on');

  return () => {
    listen('off');
    Object.defineProperty(agent, 'model', { value: model, writable: true });
    if (ownGetAllTools) Object.defineProperty(agent, 'getAllTools', ownGetAllTools);
    else Reflect.deleteProperty(agent, 'getAllTools');
  };
}
