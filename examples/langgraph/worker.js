// With RUNFEED_KEY set, `node worker.js` does the runs that are queued for this agent, and continues those that are answered.
import { AgentWorker, RunfeedClient } from 'runfeed/client';
import { langGraphAgent } from 'runfeed/langgraph';
import { agent } from './agent.js';

const { RUNFEED_URL = 'http://127.0.0.1:3000', RUNFEED_KEY } = process.env;

const client = new RunfeedClient({ url: RUNFEED_URL, token: RUNFEED_KEY });
const worker = new AgentWorker(client, { agent_name: 'deploy-agent' });
await worker.serve(langGraphAgent(agent));
