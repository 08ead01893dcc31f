/** The queued runs: a service that starts them and waits for their results, their approver, and their workers. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { readLog } from './actors.js';
import { between } from './caller.js';
import { startCrew } from './crew.js';
import { createLedger, readLedger } from './ledger.js';

const AGENT = 'served';
const REQUESTS_AT_ONCE = 9;
const LEASE_S = 2;
const MAX_ATTEMPTS = 10;

/** `callerFor(subject, scopes, groups)` issues a key. */
export async function startQueue({ urls, callerFor, report }) {
  const service = await callerFor('service', ['runs:start'], []);
  const approver = await callerFor('desk', ['runs:read', 'runs:approve'], ['desk']);
  const auditor = await callerFor('auditor', ['runs:read', 'runs:payloads'], ['desk']);
  const { key } = await callerFor('crew', ['runs:write'], [`agent:${AGENT}`]);
  const ledger = createLedger();
  const readPayloads = (runId) => readLog(auditor, runId, '&include_payloads=true');
  const settings = { urls, key, ledger, agent_name: AGENT, lease_s: LEASE_S };
  const crew = startCrew({ settings, readLog: readPayloads, report });
  /** By run, what the service got; undefined while it waits. */
  const results = new Map();

  const newStart = () => ({
    agent_name: AGENT,
    request_id: randomUUID(),
    queued: true,
    max_attempts: MAX_ATTEMPTS,
    shared_with: ['group:desk'],
    input: { rounds: between(0, 1) ? ['sequence', 'parallel'] : ['parallel', 'sequence'] },
  });

  async function requestOne() {
    const { body: run } = await service.call('POST', '/runs', newStart());
    results.set(run.run_id, undefined);
    const ask = () => service.call('GET', `/runs/${run.run_id}/result?wait_s=25`, undefined, [200, 204]);
    while (!results.get(run.run_id)) results.set(run.run_id, (await ask()).body || undefined);
  }

  async function requestTwo() {
    const runs = await service.bulk('starts', [newStart(), newStart()]);
    const run_ids = runs.map(({ run_id }) => run_id);
    for (const runId of run_ids) results.set(runId, undefined);
    const ended = await service.bulk('results', run_ids, 'run_ids', { wait_s: 25 });
    run_ids.forEach((runId, at) => results.set(runId, ended[at]));
  }

  const request = () => (between(0, 2) ? requestOne() : requestTwo());

  /** Rejects one call in five, when asked again too. */
  function decide({ run, pause }) {
    const decisions = pause.pending_tool_calls.map(({ id }) => ({
      call_id: id,
      approved: between(1, 5) > 1,
    }));
    return approver.call('POST', `/runs/${run.run_id}/approval`, {
      expected_pause_id: pause.pause_id,
      decisions,
    });
  }

  async function answerInbox() {
    await Promise.all((await approver.call('GET', '/pending')).body.items.map(decide));
    await sleep(100);
  }

  /** Repeats a step, several at once, until `other` has settled. */
  function keepUp(step, atOnce, other) {
    let isOver = false;
    const loop = async () => {
      while (!isOver) await step();
    };
    const loops = Array.from({ length: atOnce }, loop);
    return Promise.all([other.finally(() => (isOver = true)), ...loops]);
  }

  return {
    faults: crew.faults,
    /** Goes on until `otherFaults` has settled and its own have all landed. Resolves once every run has its result. */
    work(seconds, otherFaults) {
      const faults = Promise.all([crew.strikeFor(seconds), otherFaults]);
      return keepUp(answerInbox, 1, keepUp(request, REQUESTS_AT_ONCE, faults));
    },
    /** Ends the workers, and gives what `auditQueued` takes for each run. */
    async stop() {
      await crew.stop();
      const noted = readLedger(ledger);
      const records = [];
      for (const [runId, result] of results) {
        const own = noted.filter((entry) => entry.run_id === runId);
        records.push({
          run: (await auditor.call('GET', `/runs/${runId}`)).body,
          log: await readPayloads(runId),
          result,
          effects: own.filter((entry) => entry.action),
          writes: own.filter((entry) => entry.write),
          maxAttempts: MAX_ATTEMPTS,
        });
      }
      return records;
    },
  };
}
