/** A worker process built on the shipped client. Told a signal and a moment, it sends itself the one when it reaches the other. */
import { once } from 'node:events';
import { writeSync } from 'node:fs';
import { AgentWorker, isRunfeedError, RunfeedClient } from '../../dist/src/client/index.js';
import { between } from './caller.js';
import { jobWith } from './job.js';
import { noteIn } from './ledger.js';

const { urls, key, ledger, agent_name, lease_s } = JSON.parse(process.env.CHAOS_WORKER);
const note = (entry) => noteIn(ledger, entry);
/** Synchronous, because the next statement may be this process's last. */
const tell = (message) => writeSync(process.stdout.fd, `${JSON.stringify(message)}\n`);

/** Notes the writes that carry no tag: under which claim each was made, and where its answer puts it in the log. */
class NotingClient extends RunfeedClient {
  #claims = new Map();

  sharedClaims(request) {
    const attempt = super.sharedClaims(request);
    return async (...options) => {
      const claim = await attempt(...options);
      if (claim) this.#claims.set(claim.claim_id, claim.run.last_sequence_index);
      return claim;
    };
  }

  async #noted(method, [run_id, body, options], placeOf) {
    const answer = await super[method](run_id, body, options);
    note({ run_id, claim: this.#claims.get(options.claimId), write: method, ...placeOf(answer) });
    return answer;
  }

  checkpoint = (...write) => this.#noted('checkpoint', write, (run) => ({ after: run.last_sequence_index }));
  release = (...write) => this.#noted('release', write, (run) => ({ after: run.last_sequence_index - 1 }));
  finish = (...write) => this.#noted('finish', write, (run) => ({ after: run.last_sequence_index - 1 }));
  pause = (...write) => this.#noted('pause', write, ({ pause_id }) => ({ pause_id }));
  askAgain = (...write) => this.#noted('askAgain', write, ({ pause_id }) => ({ pause_id }));
}

let aim;
process.on('message', (message) => (aim = message));
process.on('disconnect', () => process.exit(1));
// A drained worker must end by itself.
process.channel.unref();

async function reach(moment, run, call) {
  // Passing some by spreads the faults over a pause's calls.
  if (aim?.moment !== moment || call.progress !== 'not_started' || run.signal.aborted || between(0, 1))
    return;
  const { signal } = aim;
  aim = undefined;
  tell({ strike: { run_id: run.id, claim: run.run.last_sequence_index, call_id: call.id } });
  process.kill(process.pid, signal);
  // Work that ended within the grace period would not be released.
  if (signal === 'SIGTERM') await once(run.signal, 'abort');
}

const client = new NotingClient({
  url: urls[0],
  token: key,
  backoff: { minMs: 50, maxMs: 300 },
  fetch: (url, init) => fetch(url.replace(urls[0], urls[between(0, urls.length - 1)]), init),
});
// A first fetch has been seen to hang if the peer closes at once, as a relay to a dead instance does. A claim would take 55 s to give up.
await client.me({ timeoutMs: 1_000, retryForMs: Infinity });
await new AgentWorker(client, { agent_name, lease_s, tools: ['refund'] }).serve(jobWith({ note, reach }), {
  concurrency: 2,
  graceMs: 200,
  onError(error, runId) {
    if (!isRunfeedError(error, 'claim_lost')) tell({ problem: `Run ${runId} failed: ${error.message}` });
  },
});
