// With RUNFEED_URL and RUNFEED_KEY set: node worker.js
// It serves the runs of `support-desk` that are started with `queued: true` and a ticket as their `input`.
import { AgentWorker, RunfeedClient } from 'runfeed/client';
import { openAiAgent } from 'runfeed/openai-agents';
import { agent } from './agent.js';

const client = new RunfeedClient({ url: process.env.RUNFEED_URL, token: process.env.RUNFEED_KEY });
const worker = new AgentWorker(client, { agent_name: 'support-desk' });
await worker.serve(openAiAgent(agent));
