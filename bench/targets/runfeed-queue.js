/** A service that starts runs queued and waits for their results, and a worker whose handler returns its input. */
import { randomUUID } from 'node:crypto';
import { AgentWorker, RunfeedClient } from '../../dist/src/client/index.js';
import { times } from '../wide/fixtures.js';
import { PEOPLE } from '../wide/people.js';
import { plainClient } from './plain-client.js';
import { startRunfeed } from './runfeed-server.js';

const [agent_name, concurrency] = ['bench', 64];

/** Each connects, and serves until the signal. */
const WAYS = {
  http: {
    connect: plainClient,
    async serve(client, signal) {
      signal.addEventListener('abort', client.close);
      const slot = async () => {
        while (!signal.aborted) {
          const claim = await client.claimNext({ agent_name, resumable: true, lease_s: 60, wait_s: 25 });
          if (claim)
            await client.finish(
              claim.run.run_id,
              { status: 'success', output: claim.input },
              { claimId: claim.claim_id },
            );
        }
      };
      await Promise.all(times(concurrency, slot)).catch((error) => signal.aborted || Promise.reject(error));
    },
  },
  client: {
    connect: ({ url }, token) => new RunfeedClient({ url, token }),
    serve: (client, signal) =>
      new AgentWorker(client, { agent_name }).serve((_, { input }) => input, { concurrency, signal }),
  },
};

export async function startQueue(databaseUrl, way) {
  const { connect, serve } = WAYS[way];
  const { servers, issueKey } = await startRunfeed({ databaseUrl });
  const as = async (who) => connect(servers[0], await issueKey({ ...PEOPLE.worker, ...who }));
  const service = await as({ subject: 'checkout', scopes: ['runs:start'] });
  const stopping = new AbortController();
  const served = serve(await as({ groups: [`agent:${agent_name}`] }), stopping.signal);
  return {
    servers,
    async request(input) {
      const { run_id } = await service.createRun({
        agent_name,
        queued: true,
        request_id: randomUUID(),
        input,
      });
      return (await service.waitForResult(run_id)).output;
    },
    close: () => (stopping.abort(), served),
  };
}
