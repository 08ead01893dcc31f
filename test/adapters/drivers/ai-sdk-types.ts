// Compiled against each version, and never run.
import { type LanguageModel, Output, stepCountIs, tool } from 'ai';
import { z } from 'zod';
import { aiSdkAgent } from '../../../dist/src/adapters/ai-sdk/index.js';
import type { Handler } from '../../../dist/src/client/index.js';

declare const model: LanguageModel;
/** Refuses `any`, which would fit every type. */
export declare function is<Expected>(): <Given extends Expected>(
  value: 0 extends 1 & Given ? never : Given,
) => void;

const tools = {
  refund: tool({
    inputSchema: z.object({ cents: z.number() }),
    needsApproval: true,
    execute: ({ cents }) => ({ refunded: cents }),
  }),
};

is<Handler>()(aiSdkAgent({ model }));

aiSdkAgent(
  {
    model,
    tools,
    temperature: 0,
    activeTools: ['refund'],
    output: Output.object({ schema: z.object({ total: z.number() }) }),
    stopWhen: [stepCountIs(3), ({ steps }) => steps[0].staticToolCalls[0].input.cents > 1],
    prepareStep: () => ({ toolChoice: { type: 'tool', toolName: 'refund' } }),
    onStepFinish: ({ staticToolResults }) => is<number>()(staticToolResults[0].output.refunded),
    onFinish({ output, staticToolCalls }) {
      is<number | undefined>()(output?.total);
      is<number>()(staticToolCalls[0].input.cents);
    },
  },
  { terms: { approvers: ['group:finance'] } },
);

// @ts-expect-error There is no such tool.
aiSdkAgent({ model, tools, activeTools: ['deploy'] });
// @ts-expect-error The prompt is the run's input.
aiSdkAgent({ model, prompt: 'Go' });
// @ts-expect-error It needs a model.
aiSdkAgent({ tools });
