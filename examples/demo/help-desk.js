// A service that hands a ticket to an agent and waits for the answer. Its key needs only `runs:start`.
import { RunfeedClient } from 'runfeed/client';

const { RUNFEED_URL = 'http://127.0.0.1:3000', RUNFEED_KEY } = process.env;
const client = new RunfeedClient({ url: RUNFEED_URL, token: RUNFEED_KEY });

const { run_id } = await client.createRun({
  agent_name: 'support-agent',
  queued: true,
  input: 'I was charged twice for order A-1042.',
  max_attempts: 3, // Another worker goes on if one dies.
});
console.log(`queued ${run_id}`);

const { status, output, failure_reason } = await client.waitForResult(run_id);
console.log(`${status}: ${output ?? failure_reason ?? 'no answer'}`);
