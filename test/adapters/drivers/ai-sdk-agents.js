/** Settings that a script cannot hold, by name. Each gets the script's `tools`, and `see(name, value)` to note what it saw. */
import * as ai from 'ai';
import { z } from 'zod';

const IS_V7 = 'isStepCount' in ai;
const CONTEXT = IS_V7 ? 'runtimeContext' : 'experimental_context';

const withTool = (tools, name, more) => ({ tools: { ...tools, [name]: { ...tools[name], ...more } } });
const summary = ({ stepNumber, text, finishReason, toolCalls, toolResults, usage, response }) => ({
  stepNumber,
  text,
  finishReason,
  calls: toolCalls.map(({ toolName, input }) => [toolName, input]),
  results: toolResults.map(({ toolName, input, output }) => [toolName, input, output]),
  tokens: usage.inputTokens,
  said: response.messages.filter(({ role }) => role === 'assistant').length,
});

class Order {
  placed = new Date(0);
}

export const AGENTS = {
  'without a model': () => ({ model: undefined }),
  'three steps': () => ({ stopWhen: ai.stepCountIs(3) }),
  'until a refund is done': ({ see }) => ({
    stopWhen: ({ steps }) => steps.at(-1).toolResults.some(({ toolName }) => toolName === 'refund'),
    onError: ({ error }) => see('error', String(error)),
    onFinish: ({ steps }) => see('finish', steps.length),
  }),
  watched: ({ see }) => ({
    experimental_onStart: () => see('start', true),
    experimental_onStepStart: ({ stepNumber, steps }) => see('step start', [stepNumber, steps.length]),
    experimental_onToolCallStart: ({ toolCall }) => see('tool start', toolCall.toolName),
    experimental_onToolCallFinish: ({ toolCall }) => see('tool finish', toolCall.toolName),
    onChunk: ({ chunk }) => chunk.type === 'text-delta' && see('text', chunk.text),
    onStepFinish: ({ stepNumber }) => see('step finish', stepNumber),
    prepareStep: ({ stepNumber, steps }) => void see('prepare', [stepNumber, steps.map(summary)]),
    onFinish: ({ steps, totalUsage, text, toolCalls }) =>
      see('finish', [steps.map(summary), totalUsage, text, toolCalls.length]),
  }),
  prepared: ({ see }) => ({
    system: 'At first',
    [CONTEXT]: { count: 0, connection: () => 'open' },
    prepareStep({ stepNumber, messages, [CONTEXT]: context }) {
      see('context', [context.count, context.connection()]);
      return {
        [CONTEXT]: { ...context, count: context.count + 1 },
        ...(stepNumber === 1 && {
          system: 'Later',
          messages: [{ role: 'user', content: 'A summary' }, ...messages.slice(1)],
        }),
      };
    },
  }),
  dated: ({ tools, see }) => ({
    tools: {
      ...tools,
      lookup: { ...tools.lookup, execute: () => ({ at: new Date(0), nothing: undefined }) },
      order: { ...tools.lookup, execute: () => new Order() },
      refund: {
        ...tools.refund,
        inputSchema: z.object({ on: z.string().transform((text) => new Date(text)) }),
        execute: ({ on }) => (see('on', on.getTime()), 'refunded'),
      },
    },
    onFinish: ({ steps }) => see('at', steps[0].toolResults[0].output.at.getTime()),
  }),
  defaulted: ({ tools }) =>
    withTool(tools, 'refund', { inputSchema: z.object({ cents: z.number().default(900) }) }),
  'large refunds, signed': ({ tools }) => ({
    ...withTool(tools, 'refund', { needsApproval: ({ cents }) => cents > 100 }),
    experimental_toolApprovalSecret: 'a secret',
  }),
  'short addresses': ({ tools }) =>
    withTool(tools, 'refund', {
      inputSchema: z.object({
        to: z.string().refine((to) => to.length < 9, { error: ({ input }) => `${input} is long` }),
      }),
    }),
  'streaming refund': ({ tools }) =>
    withTool(tools, 'refund', {
      async *execute() {
        yield* ['working', 'done'];
      },
      toModelOutput: ({ output }) => ({ type: 'text', value: `it is ${output}` }),
    }),
  'approved client tool': ({ tools }) => withTool(tools, 'selection', { needsApproval: true }),
  structured: ({ see }) => ({
    output: ai.Output.object({ schema: z.object({ total: z.number() }) }),
    onFinish: ({ output }) => see('output', output),
  }),
  redacted: () => ({
    experimental_transform: () =>
      new TransformStream({
        transform: (part, controller) =>
          controller.enqueue(
            part.type === 'text-delta' ? { ...part, text: part.text.replace(/\d/g, '#') } : part,
          ),
      }),
  }),
  hurried: () => ({ timeout: 100 }),
  policy: () => ({
    toolApproval: {
      lookup: ({ cents }) => (cents > 1_000 ? 'denied' : cents > 100 ? 'user-approval' : 'approved'),
    },
  }),
  'tool context': ({ tools }) => ({
    ...withTool(tools, 'refund', {
      contextSchema: z.object({ bank: z.string() }),
      execute: ({ cents }, { context }) => `${cents} from ${context.bank}`,
    }),
    toolsContext: { refund: { bank: 'First' } },
    experimental_refineToolInput: { refund: ({ cents }) => ({ cents: Math.round(cents) }) },
  }),
};
