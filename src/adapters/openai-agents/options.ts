import type { Runner, StreamRunOptions } from '@openai/agents';
import type { AgentOptions } from '../kit/options.js';

/** What the SDK's `run` takes, less a session: its history would not be in step with the checkpoint. */
export type RunOptions<Context = unknown> = Omit<
  StreamRunOptions<Context>,
  'stream' | 'signal' | 'session' | 'sessionInputCallback' | 'context'
> & {
  /** Never checkpointed, so it may hold secrets and live objects. What a tool changes in it does not reach another worker. */
  context?: Context;
};

export interface OpenAiAgentOptions<Context = unknown> extends AgentOptions {
  /** Its configuration and its listeners are used. */
  runner?: Runner;
  /** A function is called each time that a worker takes a run up, and so can give each run a context of its own. */
  runOptions?: RunOptions<Context> | ((runId: string) => RunOptions<Context> | Promise<RunOptions<Context>>);
}
