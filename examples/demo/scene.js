// Plays the cast, so that the console has something going on. Each agent has one run at a time.
import { setTimeout as sleep } from 'node:timers/promises';
import { AgentWorker, RunfeedClient } from 'runfeed/client';
import { cast } from './cast.js';

const RUNS_PER_AGENT = 40;

export async function playScene({ url, workerKey, wordDelayMs }) {
  await Promise.all(
    cast.map(async ({ agent_name, tenant, owner_id, tools, restS, play }) => {
      const client = new RunfeedClient({ url, token: await workerKey(`${agent_name}-worker`, tenant) });
      const worker = new AgentWorker(client, { agent_name, tools, lease_s: 60 });
      for (let round = 1; round <= RUNS_PER_AGENT; round++) {
        const run = await worker.start({ owner_id, labels: { ticket: `T-${1000 + round}` } });
        // A visitor may claim or write to this run in Swagger UI, which must not end the demo.
        await run
          .execute(() => play(stage(run, wordDelayMs), round))
          .catch((error) => console.error(`${agent_name}: ${error.message}`));
        await sleep(restS * 1000);
      }
    }),
  );
}

/** What a scripted agent can do. Its token counts and costs are made up from the length of its lines. */
function stage(run, wordDelayMs) {
  const wait = (words) => sleep(words * wordDelayMs, undefined, { signal: run.signal });
  let input_tokens = 1200;
  return {
    run,

    async say(text) {
      const message_id = crypto.randomUUID();
      const startedAt = Date.now();
      for (const word of text.split(/(?<= )/)) {
        await run.append('message.delta', { message_id, text: word });
        await wait(1);
      }
      await run.append('message.completed', { message_id, text });
      const output_tokens = Math.ceil(text.length / 4);
      const cost_usd = (input_tokens * 3 + output_tokens * 15) / 1e6;
      await run.append('llm.completed', {
        input_tokens,
        output_tokens,
        cost_usd,
        duration_ms: Date.now() - startedAt,
      });
      input_tokens += output_tokens + 300;
    },

    async use(tool_name, params, { success = true } = {}) {
      const id = crypto.randomUUID();
      const startedAt = Date.now();
      const tool = { tool_name, target: 'server' };
      await run.append('tool.started', { ...tool, params }, id);
      await wait(2 + Math.random() * 12);
      await run.append('tool.completed', { ...tool, success, duration_ms: Date.now() - startedAt }, id);
    },
  };
}
