import type { Handler } from '../../client/active-run.js';
import { agentHandler } from '../kit/agent-handler.js';
import { assertKnownOptions, type AgentOptions } from '../kit/options.js';
import { checkpointerOf, type Graph, toolsOf } from './graph.js';
import { toGraphInput } from './input.js';
import { advance, type GraphState, initialState } from './step.js';
import { hookTools } from './tool-hook.js';

export type { AgentCall, AgentOptions, Terms } from '../kit/options.js';
export type { Graph } from './graph.js';

/**
 * A handler for a compiled graph, or for what `createAgent` returns. The run's id is the graph's `thread_id`. The state stays in
 * the graph's checkpointer, which all its workers must then share. A graph with none has its state in the run's checkpoint.
 */
export function langGraphAgent(graph: Graph, options: AgentOptions = {}): Handler {
  assertKnownOptions(options);
  const tools = toolsOf(graph);
  const { clientTools = [], questionTools = [] } = options;
  const checkpointer = checkpointerOf(graph);
  hookTools(tools);
  return agentHandler<GraphState>(
    {
      tools: [...new Set([...tools.map(({ name }) => name), ...clientTools, ...questionTools])],
      begin: (input) => initialState(toGraphInput(input, graph)),
      step: (step) => advance(step, { graph, checkpointer, options }),
    },
    options,
  );
}
