import { type Agent, type HostedMCPTool, RunState, type Tool } from '@openai/agents';
import { UnsavedContext } from './state.js';

/** The agent, and all that it reaches by handoffs and as tools. Only the SDK knows the agent behind a tool. */
export function agentsOf(root: Agent): Agent[] {
  const context = new UnsavedContext();
  new RunState(context, '', root, 1).toJSON();
  if (!context.agents.includes(root))
    throw new Error('Runfeed does not know this version of @openai/agents.');
  return context.agents;
}

export const toolNamesOf = (root: Agent): string[] => [
  ...new Set(agentsOf(root).flatMap(({ tools }) => tools.flatMap(namesOf))),
];

/** A hosted MCP server's tools are known only as far as its settings name them. */
function namesOf(tool: Tool): string[] {
  if (tool.type !== 'hosted_tool' || tool.providerData?.type !== 'mcp') return [tool.name];
  const { allowed_tools, require_approval } = tool.providerData as HostedMCPTool['providerData'];
  const { always, never } = typeof require_approval === 'object' ? require_approval : {};
  return [allowed_tools, always, never].flatMap((filter) =>
    Array.isArray(filter) ? filter : (filter?.tool_names ?? []),
  );
}
