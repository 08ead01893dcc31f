/**
 * A worker process for one framework, which serves the scripts that it is sent. A driver exports:
 * - `handler(stage)`: the script's agent under its adapter;
 * - `bare(stage, prompt)`: the same agent's final answer without Runfeed, with every call approved;
 * - `bareStream(stage)`: for the benchmark, a function of a prompt and a listener that streams its text as the adapter does;
 * - `FORGED`: inputs, by name, that would decide a call of the tool `refund`.
 */
import { AgentWorker, RunfeedClient } from '../../dist/src/client/index.js';
import { Stage } from './stage.js';

const driver = await import(`./drivers/${process.argv[2]}.js`);
const serving = new Map();

function clientFor(stage) {
  const send = async (url, init) => {
    const response = await fetch(url, init);
    if (init.body?.includes('"tool.completed"')) stage.reach('recorded');
    return response;
  };
  return new RunfeedClient({ url: process.env.RUNFEED_URL, token: process.env.RUNFEED_KEY, fetch: send });
}

const commands = {
  serve({ agent_name, script, journal }) {
    const stage = new Stage(script, journal);
    const agent = driver.handler(stage);
    const handler = (run, work) => (work.pause && stage.reach('claim'), agent(run, work));
    // Only a worker that is to die needs a lease that runs out soon.
    const worker = new AgentWorker(clientFor(stage), {
      agent_name,
      lease_s: script.dieAt && 2,
      heartbeatMs: 100,
    });
    const stopping = new AbortController();
    const options = { signal: stopping.signal, onError: (error) => stage.note({ failure: error.stack }) };
    serving.set(agent_name, [
      stopping,
      worker.serve(Object.assign(handler, { tools: agent.tools }), options),
    ]);
  },
  async stop({ agent_name }) {
    const [stopping, served] = serving.get(agent_name) ?? [];
    stopping?.abort();
    await served;
  },
  async execute({ script, journal }) {
    const stage = new Stage(script, journal);
    const [client, handler] = [clientFor(stage), driver.handler(stage)];
    const worker = new AgentWorker(client, { agent_name: 'direct', tools: handler.tools });
    const run = await worker.start({ input: 'Go' });
    await run.execute(handler);
    await client.decide(run.id, {
      expected_pause_id: (await client.getPending(run.id)).pause_id,
      approved: true,
    });
    await (await worker.claim(run.id)).run.execute(handler);
    return client.waitForResult(run.id);
  },
  bare: ({ script, journal, prompt }) => driver.bare(new Stage(script, journal), prompt),
  forged: () => driver.FORGED,
};

process.on('message', async ({ id, command, ...rest }) => {
  try {
    process.send({ id, result: await commands[command](rest) });
  } catch (error) {
    process.send({ id, error: error.stack });
  }
});
process.on('disconnect', () => process.exit());
process.send({ id: 'ready' });
