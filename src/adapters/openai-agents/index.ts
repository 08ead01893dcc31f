import { Agent, type AgentOutputType } from '@openai/agents';
import type { Handler } from '../../client/active-run.js';
import { agentHandler } from '../kit/agent-handler.js';
import { assertKnownOptions } from '../kit/options.js';
import { toolNamesOf } from './agents.js';
import { toAgentInput } from './input.js';
import type { OpenAiAgentOptions } from './options.js';
import { type AgentState, newState } from './state.js';
import { runStep } from './step.js';

export type { AgentCall, AgentOptions, Terms } from '../kit/options.js';
export type { OpenAiAgentOptions, RunOptions } from './options.js';

/**
 * An agent of the OpenAI Agents SDK as a handler for `serve`, with its handoffs and sub-agents. The run's input is a prompt or
 * a list of the SDK's input items, and its output is the agent's final output.
 */
export function openAiAgent<Context, Output extends AgentOutputType>(
  agent: Agent<Context, Output>,
  options: OpenAiAgentOptions<Context> = {},
): Handler {
  if (!(agent instanceof Agent)) {
    throw new TypeError(
      'openAiAgent takes an Agent of @openai/agents. Load that package with import, not require, and install one copy of it.',
    );
  }
  assertKnownOptions(options, ['runner', 'runOptions']);
  const root = agent as unknown as Agent;
  return agentHandler<AgentState>(
    {
      tools: toolNamesOf(root),
      begin: (input) => newState(toAgentInput(input)),
      step: (step) => runStep(root, options as OpenAiAgentOptions, step),
    },
    options,
  );
}
