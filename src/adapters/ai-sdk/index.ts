/** `runfeed/ai-sdk`: an agent of the Vercel AI SDK 6 or 7 as a handler. */
import type { Output, ToolSet } from 'ai';
import type { Handler } from '../../client/active-run.js';
import { agentHandler } from '../kit/agent-handler.js';
import { assertKnownOptions, OPTION_NAMES, type AgentOptions } from '../kit/options.js';
import { toMessages } from './input.js';
import type { AiSdkSettings } from './settings.js';
import type { State } from './state.js';
import { StreamCall } from './stream-call.js';
import type { Settings } from './versions.js';

export type { AgentCall, AgentOptions, Terms } from '../kit/options.js';
export type { AiSdkSettings } from './settings.js';

/**
 * Takes what `streamText` takes, apart from the prompt: that is the run's input, as text or as model messages. The run's
 * output is the last step's text, or the structured `output`. Without `stopWhen` the agent takes up to 20 steps, as the SDK's
 * `ToolLoopAgent` does.
 */
export function aiSdkAgent<
  TOOLS extends ToolSet,
  OUTPUT extends Output.Output = Output.Output<string, string, never>,
  CONTEXT extends Record<string, unknown> = Record<string, unknown>,
>(agent: AiSdkSettings<TOOLS, OUTPUT, CONTEXT>, options: AgentOptions = {}): Handler {
  const { model, prepareStep, prompt, messages } = agent as Record<string, unknown>;
  if (!model && !prepareStep)
    throw new TypeError(
      'aiSdkAgent needs a model. It takes the settings of streamText, not a ToolLoopAgent.',
    );
  if (prompt !== undefined || messages !== undefined)
    throw new TypeError("aiSdkAgent takes no prompt or messages. Give them as the run's input.");
  const misplaced = OPTION_NAMES.find((name) => name in agent);
  if (misplaced) throw new TypeError(`${misplaced} goes in the second argument of aiSdkAgent.`);
  assertKnownOptions(options);
  const settings = agent as unknown as Settings;
  return agentHandler<State>(
    {
      tools: Object.keys(settings.tools ?? {}),
      begin: (input) => ({ input: toMessages(input), steps: [], waiting: [], carried: {} }),
      step: (step) => new StreamCall(settings, options, step).run(),
    },
    options,
  );
}
