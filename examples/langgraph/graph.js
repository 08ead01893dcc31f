// A deploy agent on LangGraph. Nothing in this file knows about Runfeed.
import { ToolMessage } from '@langchain/core/messages';
import { tool } from '@langchain/core/tools';
import { END, interrupt, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { z } from 'zod';
import { ScriptedModel } from './scripted-model.js';

export const tools = [
  tool(
    async (release) => {
      console.log(`deploy ${JSON.stringify(release)}`);
      return `${release.service} is live for ${release.traffic_percent}% of traffic`;
    },
    {
      name: 'deploy',
      description: 'Release a service to production',
      schema: z.object({ service: z.string(), traffic_percent: z.number().min(1).max(100) }),
    },
  ),
];

const model = new ScriptedModel({}).bindTools(tools); // Any chat model works here.

async function think({ messages }) {
  return { messages: [await model.invoke(messages)] };
}

/** LangGraph runs an interrupted node again from its top, so nothing with an effect comes before `interrupt`. */
async function act({ messages }) {
  const decisions = interrupt(messages.at(-1).tool_calls);
  const results = [];
  for (const { id, name, args, approved, reason } of decisions) {
    results.push(
      approved
        ? await tools
            .find((candidate) => candidate.name === name)
            .invoke({ type: 'tool_call', id, name, args })
        : new ToolMessage({ tool_call_id: id, status: 'error', content: reason }),
    );
  }
  return { messages: results };
}

export const graph = new StateGraph(MessagesAnnotation)
  .addNode('think', think)
  .addNode('act', act)
  .addEdge(START, 'think')
  .addConditionalEdges('think', ({ messages }) => (messages.at(-1).tool_calls?.length ? 'act' : END))
  .addEdge('act', 'think');
