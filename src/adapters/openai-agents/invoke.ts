import {
  type FunctionTool,
  getCurrentSpan,
  type Span,
  ToolTimeoutError,
  withCustomSpan,
} from '@openai/agents';

export type Invoke = FunctionTool['invoke'];

/** A tool's failure that its `errorFunction` turned into an output for the model. */
class HandledFailure extends Error {
  constructor(readonly output: unknown) {
    super(typeof output === 'string' ? output : JSON.stringify(output));
  }
}

/**
 * Calls a tool, and throws if it failed. The SDK returns a failure like any result, and notes it only on the current span. With
 * tracing off a call has no span, so it gets one, which goes nowhere.
 */
export function invokeOrThrow(invoke: Invoke, ...args: Parameters<Invoke>): Promise<unknown> {
  const within = async (span: Pick<Span<never>, 'setError'>) => {
    const errors: string[] = [];
    const setError = span.setError.bind(span);
    span.setError = (error) => {
      errors.push(error.message);
      setError(error);
    };
    const output = await untilTimeout(args[2]?.signal, () => invoke(...args));
    if (errors.some((message) => message.startsWith('Error running tool'))) throw new HandledFailure(output);
    return output;
  };
  const span = getCurrentSpan();
  if (span && (span.spanData as { type: string }).type === 'function') return within(span);
  return withCustomSpan(within, { data: { name: 'tool' } });
}

/** At its timeout the SDK goes on without a tool, so the call ends then, whether or not the tool heeds its signal. */
function untilTimeout(signal: AbortSignal | undefined, call: () => Promise<unknown>): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const check = () => signal?.reason instanceof ToolTimeoutError && reject(signal.reason);
    // The time can run out while the call's start is being stored.
    if (signal?.reason instanceof ToolTimeoutError) throw signal.reason;
    signal?.addEventListener('abort', check);
    void call()
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener('abort', check));
  });
}

/** What the SDK expects of a tool that failed. */
export function outputOfFailure(error: unknown): unknown {
  if (error instanceof HandledFailure) return error.output;
  throw error;
}
