// A deploy agent on LangGraph. Nothing in this file knows about Runfeed.
import { createAgent, humanInTheLoopMiddleware, tool } from 'langchain';
import { z } from 'zod';
import { ScriptedModel } from './scripted-model.js';

const deploy = tool(
  async (release) => {
    console.log(`deploy ${JSON.stringify(release)}`);
    return `${release.service} is live for ${release.traffic_percent}% of traffic`;
  },
  {
    name: 'deploy',
    description: 'Release a service to production',
    schema: z.object({ service: z.string(), traffic_percent: z.number().min(1).max(100) }),
  },
);

export const agent = createAgent({
  model: new ScriptedModel({}), // Any chat model works here.
  tools: [deploy],
  middleware: [humanInTheLoopMiddleware({ interruptOn: { deploy: true } })],
});
