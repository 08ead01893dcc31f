// With RUNFEED_URL and RUNFEED_KEY set:
//   node worker.js           starts a run, and exits at its interrupt
//   node worker.js RUN_ID    waits for that run's answer, and continues it
import { deserialize, serialize } from 'node:v8';
import { Command, MemorySaver } from '@langchain/langgraph';
import { AgentWorker, RunfeedClient } from 'runfeed/client';
import { graph, tools } from './graph.js';

const client = new RunfeedClient({
  url: process.env.RUNFEED_URL ?? 'http://127.0.0.1:3000',
  token: process.env.RUNFEED_KEY,
});
const worker = new AgentWorker(client, {
  agent_name: 'deploy-agent',
  tools: tools.map(({ name }) => name),
  lease_s: 30,
});

/** Runs the graph to its end or its next interrupt. Its state travels in the pause, so it needs no database of its own. */
async function advance(run, input, saved) {
  const checkpointer = new MemorySaver();
  if (saved) Object.assign(checkpointer, deserialize(Buffer.from(saved, 'base64')));
  const updates = await graph.compile({ checkpointer }).stream(input, {
    configurable: { thread_id: run.id },
    streamMode: 'updates',
    durability: 'exit',
    signal: run.signal,
    callbacks: [toolRecorder(run)],
  });

  let reply, calls;
  for await (const { think, __interrupt__ } of updates) {
    calls ??= __interrupt__?.[0].value;
    if (!think) continue;
    [reply] = think.messages;
    await run.append('message.completed', { message_id: crypto.randomUUID(), text: reply.text });
    await run.append('llm.completed', reply.usage_metadata);
  }
  if (!calls) return reply.text;

  const { storage, writes } = checkpointer;
  await run.pause({
    kind: 'approval',
    tool_calls: calls.map(({ id, name, args }) => ({ id, name, params: args, editable: true })),
    checkpoint: serialize({ storage, writes }).toString('base64'),
  });
}

function toolRecorder(run) {
  const names = new Map();
  const completed = (success) => (_, id) =>
    run.append('tool.completed', { tool_name: names.get(id), success }, id);
  return {
    awaitHandlers: true,
    handleToolStart(_tool, input, id, _parent, _tags, _metadata, name) {
      names.set(id, name);
      return run.append('tool.started', { tool_name: name, input }, id);
    },
    handleToolEnd: completed(true),
    handleToolError: completed(false),
  };
}

const [runId] = process.argv.slice(2);
if (runId) {
  const { run, pause } = await worker.claim(runId);
  const resume = pause.tool_calls.map(({ id, name, params, edited_params, approved, reason }) => ({
    id,
    name,
    args: edited_params ?? params,
    approved,
    reason: reason ?? pause.outcome,
  }));
  await run.execute(() => advance(run, new Command({ resume }), pause.checkpoint));
} else {
  const input = { messages: [{ role: 'user', content: 'Ship the new checkout.' }] };
  const run = await worker.start({ input });
  console.log(`started ${run.id}`);
  await run.execute(() => advance(run, input));
}
