// Compiled against version 7, and never run.
import { type LanguageModel, tool } from 'ai';
import { z } from 'zod';
import { aiSdkAgent } from '../../../dist/src/adapters/ai-sdk/index.js';
import { is } from './ai-sdk-types.js';

declare const model: LanguageModel;

const tools = {
  refund: tool({
    inputSchema: z.object({ cents: z.number() }),
    contextSchema: z.object({ bank: z.string() }),
    execute: (_, { context }) => context.bank,
  }),
};

aiSdkAgent({
  model,
  tools,
  instructions: 'Be brief.',
  toolsContext: { refund: { bank: 'First' } },
  runtimeContext: { limit: 100 },
  toolApproval: {
    refund: ({ cents }, { runtimeContext }) => (cents > runtimeContext.limit ? 'user-approval' : 'approved'),
  },
  prepareStep: ({ runtimeContext }) => ({
    runtimeContext: { limit: runtimeContext.limit + 1 },
    activeTools: ['refund'],
  }),
  onEnd: ({ runtimeContext }) => is<number>()(runtimeContext.limit),
});

// @ts-expect-error The tool needs its context.
aiSdkAgent({ model, tools });
