/** An approval cycle (start, pause, approve, claim, finish) through each of Runfeed's interfaces. */
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { AgentWorker, RunfeedClient } from '../../dist/src/client/index.js';
import { approval } from '../wide/fixtures.js';
import { startLibrarySite } from '../wide/library-site.js';
import { PEOPLE } from '../wide/people.js';
import { plainClient } from './plain-client.js';
import { startRunfeed } from './runfeed-server.js';

const START = { agent_name: 'bench', owner_id: 'alice' };
const approve = ({ pause_id }) => ({ expected_pause_id: pause_id, approved: true });
/** Every write can be retried safely, and a worker's is fenced, as the shipped client's are. */
const safely = (claim) => ({ idempotencyKey: randomUUID(), claimId: claim?.claim_id });

export async function cycleThrough({ worker, owner }) {
  const run = await worker.createRun({ ...START, request_id: randomUUID() });
  const pause = await worker.pause(run.run_id, approval(), safely(run));
  await owner.decide(run.run_id, approve(pause), safely());
  const claim = await worker.claim(run.run_id, {}, safely());
  assert.equal(claim.pause.tool_calls[0].approved, true);
  await worker.finish(run.run_id, { status: 'success' }, safely(claim));
}

async function startServer(databaseUrl, connect) {
  const { servers, issueKey } = await startRunfeed({ databaseUrl });
  const as = async (who) => connect(servers[0], await issueKey(who));
  return { servers, worker: await as(PEOPLE.worker), owner: await as(PEOPLE.owner) };
}

export const CYCLES = {
  async library(databaseUrl) {
    const { doors, stop } = await startLibrarySite(databaseUrl);
    return { servers: [], cycle: () => cycleThrough(doors.library), close: stop };
  },

  async http(databaseUrl) {
    const { servers, ...people } = await startServer(databaseUrl, plainClient);
    return { servers, cycle: () => cycleThrough(people) };
  },

  async client(databaseUrl) {
    const connect = ({ url }, token) => new RunfeedClient({ url, token });
    const { servers, worker, owner } = await startServer(databaseUrl, connect);
    const agent = new AgentWorker(worker, START);
    async function cycle() {
      const run = await agent.start(START);
      await owner.decide(run.id, approve(await run.pause(approval())));
      const claimed = await agent.claim(run.id);
      assert.equal(claimed.pause.tool_calls[0].approved, true);
      await claimed.run.finish();
    }
    return { servers, cycle };
  },
};
