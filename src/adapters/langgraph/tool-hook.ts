/**
 * A compiled graph takes no more middleware, and a callback cannot give a result in a tool's place. So `invoke` is wrapped on the
 * tools' base classes, which also reaches tools that only a node's code knows. Outside a run it passes straight through.
 */
import { type RunnableConfig, RunnableToolLike } from '@langchain/core/runnables';
import { StructuredTool } from '@langchain/core/tools';
import { getConfig } from '@langchain/langgraph';

export interface HookedTool {
  name: string;
  schema?: unknown;
  invoke: (this: HookedTool, input: unknown, config?: RunnableConfig) => Promise<unknown>;
}

export interface Invocation {
  name: string;
  /** The model's, unless a node calls the tool with bare arguments. */
  id: string | undefined;
  args: unknown;
  namespace: unknown;
  /** Whether another tool made the call. */
  isNested: boolean;
  run(args: unknown): Promise<unknown>;
}

export type ToolHook = (invocation: Invocation) => Promise<unknown>;

/** The key of a run's hook in `configurable`. LangGraph keeps keys with these underscores out of traces. */
export const HOOK = '__runfeed_tool_hook';
/** In the metadata of all that runs inside a tool. */
export const IN_TOOL = 'runfeed_in_tool';

const wrappers = new WeakSet<object>();
/** A subclass's `invoke` calls its base's, which must not count as a second call. */
const passed = new WeakSet<object>();

const isToolCall = (input: unknown): input is { id?: string; args: unknown } =>
  typeof input === 'object' && input !== null && 'type' in input && input.type === 'tool_call';

/** The graph's own tools are named as well, since one may have an `invoke` of its own or come from another copy of LangChain. */
export function hookTools(tools: HookedTool[]): void {
  const bases = [StructuredTool.prototype, RunnableToolLike.prototype] as unknown as HookedTool[];
  for (const target of [...bases, ...tools]) if (!wrappers.has(target.invoke)) wrap(target);
}

function wrap(target: HookedTool): void {
  const { invoke } = target;
  target.invoke = function (input, config) {
    const ambient = getConfig() as RunnableConfig | undefined;
    const { configurable } = config?.configurable?.[HOOK] ? config : (ambient ?? {});
    const hook = configurable?.[HOOK] as ToolHook | undefined;
    if (!hook || (config?.metadata && passed.has(config.metadata))) return invoke.call(this, input, config);

    const metadata = { ...ambient?.metadata, ...config?.metadata, [IN_TOOL]: true };
    passed.add(metadata);
    const call = isToolCall(input) ? input : undefined;
    return hook({
      name: this.name,
      id: call?.id,
      args: call ? call.args : input,
      namespace: configurable?.checkpoint_ns,
      isNested: Boolean(config?.metadata?.[IN_TOOL] ?? ambient?.metadata?.[IN_TOOL]),
      run: (args) => invoke.call(this, call ? { ...call, args } : args, { ...config, metadata }),
    });
  };
  wrappers.add(target.invoke);
}
