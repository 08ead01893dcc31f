// With RUNFEED_URL and RUNFEED_KEY set:
//   node worker.js --start    starts a run, and takes it as far as its approval
//   node worker.js --serve    continues this agent's runs as they are answered, whoever started them
import { parseArgs } from 'node:util';
import { AgentWorker, RunfeedClient } from 'runfeed/client';
import { agent } from './agent.js';
import { advance, withDecisions } from './record.js';

const { values: flags } = parseArgs({ options: { start: { type: 'boolean' }, serve: { type: 'boolean' } } });
if (!flags.start && !flags.serve) throw new Error('Pass --start, --serve or both.');

const client = new RunfeedClient({
  url: process.env.RUNFEED_URL ?? 'http://127.0.0.1:3000',
  token: process.env.RUNFEED_KEY,
});
const worker = new AgentWorker(client, {
  agent_name: 'support-agent',
  tools: Object.keys(agent.tools),
  lease_s: 30,
});

if (flags.start) {
  const ticket = 'I was charged twice for order A-1042.';
  const run = await worker.start({ input: ticket });
  console.log(`started ${run.id}`);
  await run.execute(() => advance(run, [{ role: 'user', content: ticket }]));
}

while (flags.serve) {
  const { run, pause } = await worker.claimNext();
  await run.execute(() => advance(run, withDecisions(pause))).catch(console.error);
}
