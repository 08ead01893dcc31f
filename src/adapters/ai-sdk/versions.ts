/** The adapter is compiled against version 7. This is what it needs to work with version 6 as well. */
import * as ai from 'ai';

export const IS_V7 = 'isStepCount' in ai;

export type Tools = ai.ToolSet;
export type SdkStep = ai.StepResult<Tools>;
export type StreamPart = ai.TextStreamPart<Tools>;
export type Fields = Record<string, unknown>;

export type Settings = Omit<
  Parameters<typeof ai.streamText<Tools, Fields, ai.Output.Output>>[0],
  'prompt' | 'messages'
> &
  Fields;

/** In version 7, a tool that calls other tools is made anew for each step. */
export type CallerTool = ai.Tool & { experimental_toolCaller?: { bind?: (tools: Tools) => ai.Tool } };

export const listOf = <Item>(items: Item | Item[] | undefined): Item[] =>
  items === undefined ? [] : Array.isArray(items) ? items : [items];

/** Version 6 also takes `output` under its older name. */
export const outputOf = (settings: Settings) =>
  (settings.output ?? (settings as Fields).experimental_output) as Settings['output'];

/** The words in which the SDK tells the model of a tool's error. */
export function wordsFor(error: unknown): string {
  if (error instanceof Error) return IS_V7 ? String(error) : error.message;
  return typeof error === 'string' ? error : JSON.stringify(error ?? 'unknown error');
}
