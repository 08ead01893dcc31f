// A support agent on the Vercel AI SDK. Nothing in this file knows about Runfeed.
import { stepCountIs, tool } from 'ai';
import { z } from 'zod';
import { model } from './scripted-model.js';

export const agent = {
  model, // Any provider's model works here.
  system: 'You handle support tickets. Look an order up before you refund it.',
  stopWhen: stepCountIs(10),
  tools: {
    lookup_order: tool({
      description: 'Find an order and its payments',
      inputSchema: z.object({ order_id: z.string() }),
      execute: async ({ order_id }) => ({
        order_id,
        email: 'buyer@example.com',
        charges_cents: [4900, 4900],
      }),
    }),
    refund_order: tool({
      description: 'Send money back to the buyer',
      inputSchema: z.object({ order_id: z.string(), amount_cents: z.number().int().positive() }),
      needsApproval: true,
      execute: async (refund) => {
        console.log(`refund_order ${JSON.stringify(refund)}`);
        return { refunded_cents: refund.amount_cents };
      },
    }),
  },
};
