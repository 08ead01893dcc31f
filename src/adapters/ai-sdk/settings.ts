/** The published types. They use only what versions 6 and 7 both export, and take the rest from `streamText` itself. */
import type * as ai from 'ai';

/** The second type parameter of `streamText` is the output in 6, and the runtime context in 7. */
type StreamTextSettings<
  TOOLS extends ai.ToolSet,
  OUTPUT extends ai.Output.Output,
  CONTEXT extends Record<string, unknown>,
> = Parameters<typeof ai.streamText<TOOLS, 'isStepCount' extends keyof typeof ai ? CONTEXT : OUTPUT>>[0];

type FinishCallbacks<Settings, OUTPUT extends ai.Output.Output> = {
  [Name in 'isStepCount' extends keyof typeof ai ? 'onFinish' | 'onEnd' : 'onFinish']?: Settings extends {
    onFinish?: (event: infer Event) => unknown;
  }
    ? (event: Omit<Event, 'output'> & { output?: ai.InferGenerateOutput<OUTPUT> }) => unknown
    : never;
};

type Context<CONTEXT> = 'isStepCount' extends keyof typeof ai ? { runtimeContext?: CONTEXT } : object;

/** Under `Omit`, a tool's name in what `prepareStep` returns would widen to `string`. */
type PrepareStep<Settings, TOOLS extends ai.ToolSet> = (
  event: Settings extends { prepareStep?: (event: infer Event) => unknown } ? Event : never,
) => ReturnType<ai.PrepareStepFunction<NoInfer<TOOLS>>>;

/** What `streamText` takes, without the prompt. */
export type AiSdkSettings<
  TOOLS extends ai.ToolSet = ai.ToolSet,
  OUTPUT extends ai.Output.Output = ai.Output.Output<string, string, never>,
  CONTEXT extends Record<string, unknown> = Record<string, unknown>,
> = {
  tools?: TOOLS;
  output?: OUTPUT;
  prepareStep?: PrepareStep<StreamTextSettings<TOOLS, OUTPUT, CONTEXT>, TOOLS>;
} & Context<CONTEXT> &
  NoInfer<
    Omit<
      StreamTextSettings<TOOLS, OUTPUT, CONTEXT>,
      'prompt' | 'messages' | 'tools' | 'output' | 'prepareStep' | 'runtimeContext' | 'onFinish' | 'onEnd'
    > &
      FinishCallbacks<StreamTextSettings<TOOLS, OUTPUT, CONTEXT>, OUTPUT>
  >;
