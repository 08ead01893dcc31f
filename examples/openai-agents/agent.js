// A support desk on the OpenAI Agents SDK. Nothing in this file knows about Runfeed.
import { Agent, setTracingDisabled, tool } from '@openai/agents';
import { z } from 'zod';
import { model } from './scripted-model.js';

// The SDK would send its traces to OpenAI.
setTracingDisabled(true);

const lookupOrder = tool({
  name: 'lookup_order',
  description: 'Find an order and its payments',
  parameters: z.object({ order_id: z.string() }),
  execute: async ({ order_id }) => ({ order_id, email: 'buyer@example.com', charges_cents: [4900, 4900] }),
});

const refundOrder = tool({
  name: 'refund_order',
  description: 'Send money back to the buyer',
  parameters: z.object({ order_id: z.string(), amount_cents: z.number().int().positive() }),
  needsApproval: true,
  execute: async (refund) => {
    console.log(`refund_order ${JSON.stringify(refund)}`);
    return { refunded_cents: refund.amount_cents };
  },
});

const billing = new Agent({
  name: 'billing',
  model, // Any model, or a model's name, works here.
  instructions: 'You settle billing tickets. Look an order up before you refund it.',
  tools: [lookupOrder, refundOrder],
});

export const agent = new Agent({
  name: 'triage',
  model,
  instructions: 'Hand each ticket to the team that can settle it.',
  handoffs: [billing],
});
