/** Approvals that need two people, answered at once through both instances. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { readLog } from './actors.js';
import { between } from './caller.js';

const PAUSE = {
  kind: 'approval',
  tool_calls: [{ id: 'c1', name: 'wire', params: { amount: 90_000 } }],
  approvers: ['group:treasury'],
  required_approvals: 2,
};

const personOf = (subject) => subject.toLowerCase();

/**
 * Counts the violations of one approval. `accepted` has the subject of each answer that got a 200, `answers` is from
 * the audit trail, and `statusAlone` is the run's status once only the first person had answered, if they went first.
 */
export function auditQuorum({ accepted, answers, statusAlone = 'waiting_approval', log }) {
  const recorded = answers.map(({ answered_by }) => personOf(answered_by));
  const closings = log.filter(({ event_type }) => event_type === 'run.resumed').length;
  const isClosedAlone = statusAlone !== 'waiting_approval' || (closings > 0 && new Set(recorded).size < 2);
  const isCounted = accepted.map(personOf).sort().join() === recorded.toSorted().join();
  return {
    closedAlone: Number(isClosedAlone),
    miscounted: Number(!isCounted || recorded.length !== 2 || closings !== 1),
  };
}

/** `callerFor(subject, scopes, groups)` issues a key. */
export async function startQuorums({ callerFor }) {
  const worker = await callerFor('treasurer', ['runs:read', 'runs:write'], []);
  const approverFor = async (subject) => ({
    subject,
    caller: await callerFor(subject, ['runs:approve'], ['treasury']),
  });
  // One person, with three keys and two spellings.
  const first = await Promise.all(
    ['ann@corp.example', 'ann@corp.example', 'Ann@Corp.example'].map(approverFor),
  );
  const others = await Promise.all(['bo@corp.example', 'cy@corp.example'].map(approverFor));
  const records = [];

  /** Half of the time the first person races only themself, before the others race each other. */
  async function raceOnce() {
    const { body: run } = await worker.call('POST', '/runs', {
      agent_name: 'treasury',
      request_id: randomUUID(),
    });
    const path = `/runs/${run.run_id}`;
    const { body: pause } = await worker.call('POST', `${path}/pauses`, PAUSE);
    const record = { runId: run.run_id, accepted: [] };
    async function answer({ subject, caller }) {
      const approval = { expected_pause_id: pause.pause_id, approved: true };
      const { status } = await caller.call('POST', `${path}/approval`, approval, [200, 409]);
      if (status === 200) record.accepted.push(subject);
    }
    if (between(0, 1)) {
      await Promise.all(first.map(answer));
      record.statusAlone = (await worker.call('GET', path)).body.status;
    }
    await Promise.all([...first, ...others].map(answer));
    records.push(record);
  }

  return {
    async work(shouldStop) {
      for (; !shouldStop(); await sleep(between(0, 100))) await raceOnce();
    },
    /** Gives what `auditQuorum` takes for each approval. */
    async read() {
      for (const record of records) {
        record.answers = (await worker.call('GET', `/runs/${record.runId}/pauses`)).body.items[0].answers;
        record.log = await readLog(worker, record.runId);
      }
      return records;
    },
  };
}
