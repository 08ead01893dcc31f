import type { Tool, ToolExecutionOptions } from 'ai';
import { copyOf } from '../kit/copies.js';
import type { Replies } from './replies.js';
import type { CallerTool, Tools } from './versions.js';

interface Hooks {
  replies: Replies | undefined;
  runsHere: (name: string) => boolean;
  onRun: (callId: string) => void;
}

/** The agent's tools as the SDK gets them. Those that someone else answers lose their `execute`. */
export function hookTools(tools: Tools, hooks: Hooks): Tools {
  const hooked = Object.entries(tools).map(([name, tool]: [string, Tool]) => [
    name,
    hooks.runsHere(name) ? hook(tool, hooks) : copyOf(tool, { execute: undefined }),
  ]);
  return Object.fromEntries(hooked) as Tools;
}

function hook(tool: CallerTool, hooks: Hooks): Tool {
  const { replies, onRun } = hooks;
  const { needsApproval, experimental_toolCaller: caller } = tool;
  const bind = caller?.bind?.bind(caller);
  return copyOf<Tool>(tool, {
    ...(bind && { experimental_toolCaller: { ...caller, bind: (tools: Tools) => hook(bind(tools), hooks) } }),
    // Version 6 denies an approved call that would not need approval now, as after an edit to a small amount.
    needsApproval:
      typeof needsApproval === 'function'
        ? (input, options) =>
            replies?.local.has(options.toolCallId) || needsApproval.call(tool, input, options)
        : needsApproval,
    execute(given: unknown, options: ToolExecutionOptions<unknown>) {
      const run = (input: unknown): unknown => tool.execute?.(input, options);
      const approved = replies?.local.get(options.toolCallId);
      if (approved) return replies?.execute(approved, run);
      onRun(options.toolCallId);
      return run(given);
    },
  });
}
