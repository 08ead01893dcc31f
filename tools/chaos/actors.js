/** Workers, approvers and followers. Each writes what it was told into the run's record, for the audit. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { between } from './caller.js';

const LEASE_S = 60;
const APPENDS_PER_PAUSE = 12;
export const FENCED = 'written.under_a_lost_claim';
const APPROVAL = { kind: 'approval', tool_calls: [{ id: 'c1', name: 'refund', params: { amount: 40 } }] };

/** What makes an event recognisable, whenever it is read. */
export const identityOf = ({ event_type, data }) => data.text ?? `${event_type} ${data.pause_id ?? ''}`;

export async function startRun(worker) {
  const request = {
    agent_name: 'chaos',
    request_id: randomUUID(),
    lease_s: LEASE_S,
    shared_with: ['group:staff'],
  };
  const { body } = await worker.call('POST', '/runs', request);
  return {
    id: body.run_id,
    claimId: body.claim_id,
    acknowledged: [[0, 'run.started ']],
    outcomes: [],
    readings: [],
    seen: new Set(),
  };
}

/** Now and then it is sent twice at once, as by a worker that gave up on a slow answer. */
async function appendNumbered(worker, entry) {
  const [one, other = one] = await Promise.all(
    Array.from({ length: between(1, 5) === 1 ? 2 : 1 }, () => worker.append(entry)),
  );
  if (one.first_sequence_index !== other.first_sequence_index)
    throw new Error(`Batch ${entry.batch} of run ${entry.run_id} got two places in the log.`);
  return one;
}

/** Appends, pausing now and then for an approval, and finishes the run. After each claim it tries the one before. */
export async function work(worker, run, shouldStop) {
  let { claimId } = run;
  const post = async (route, body, expected) =>
    (await worker.call('POST', `/runs/${run.id}/${route}`, body, expected, claimId)).body;
  let batch = 0;
  for (let step = 1, steps = between(40, 120); step <= steps && !shouldStop(); step++) {
    const texts = Array.from({ length: between(1, 4) }, (_, at) => `${step}.${at}`);
    const events = texts.map((text) => ({ event_type: 'message.delta', data: { text } }));
    const appended = between(0, 1)
      ? await post('events', { events })
      : await appendNumbered(worker, { run_id: run.id, claim_id: claimId, batch: ++batch, events });
    texts.forEach((text, at) => run.acknowledged.push([appended.first_sequence_index + at, text]));
    await sleep(between(20, 150));
    if (step % APPENDS_PER_PAUSE !== 0) continue;

    const { pause_id } = await post('pauses', APPROVAL);
    run.acknowledged.push([appended.last_sequence_index + 1, `run.paused ${pause_id}`]);
    let claim;
    while (!claim) claim = await post('claim', { wait_s: 5 }, [200, 204]);
    await post('events', { events: [{ event_type: FENCED }] }, [409]);
    const late = { run_id: run.id, claim_id: claimId, batch: batch + 1, events: [{ event_type: FENCED }] };
    await worker.append(late, 'claim_lost');
    [claimId, batch] = [claim.claim_id, 0];
    run.acknowledged.push([claim.run.last_sequence_index, `run.claimed ${pause_id}`]);
    run.outcomes.push([pause_id, claim.pause.outcome]);
  }
  run.acknowledged.push([
    (await post('finish', { status: 'success' })).last_sequence_index,
    'run.completed ',
  ]);
}

/**
 * Cancels a run while its descendants are being started and paused, at any depth, until a start is refused. Returns
 * those that the cancel should have ended.
 */
export async function cancelFamily(parent) {
  const start = (parent_run_id) =>
    parent.call(
      'POST',
      '/runs',
      { agent_name: 'family', request_id: randomUUID(), parent_run_id },
      [200, 201, 409],
    );
  const family = [(await start()).body.run_id];
  async function keepStarting() {
    for (let child; (child = await start(family[between(0, family.length - 1)])).status !== 409;) {
      family.push(child.body.run_id);
      await parent.call('POST', `/runs/${child.body.run_id}/pauses`, APPROVAL, [201, 409]);
      await sleep(between(0, 200));
    }
  }
  const cancel = () => parent.call('POST', `/runs/${family[0]}/cancel`, { force: true });
  await Promise.all([keepStarting(), keepStarting(), sleep(between(300, 1_500)).then(cancel)]);
  return family;
}

/** One approver says yes while the other says no. */
export function raceToAnswer(approvers, run, pauseId) {
  return Promise.all(
    approvers.map(async (approver, at) => {
      const answer = { expected_pause_id: pauseId, approved: at === 0 };
      const { status, body } = await approver.call('POST', `/runs/${run.id}/approval`, answer, [200, 409]);
      if (status !== 200) return;
      run.acknowledged.push([body.last_sequence_index, `run.resumed ${pauseId}`]);
      run.outcomes.push([pauseId, answer.approved ? 'approved' : 'rejected']);
    }),
  );
}

export function followRun(reader, run) {
  const indexes = [];
  run.readings.push({ indexes });
  return reader.follow(`/runs/${run.id}/live`, ({ id, data }) => {
    indexes.push(Number(id));
    run.seen.add(`${id} ${identityOf(JSON.parse(data))}`);
  });
}

/** Follows every run. Resolves, once the feed is open, to a map that fills with the indexes heard for each run. */
export function followAll(reader, report) {
  const heard = new Map();
  return new Promise((resolve) => {
    function onFrame({ event, data }) {
      if (event === 'ready') return resolve(heard);
      const { run, sequence_index } = JSON.parse(data);
      heard.set(run.run_id, [...(heard.get(run.run_id) ?? []), sequence_index]);
    }
    reader.follow('/live', onFrame).catch(report);
  });
}

/** `query` starts with `&`. */
export async function readLog(reader, runId, query = '') {
  const log = [];
  for (let after = ''; ; after = `&after_sequence_index=${log.at(-1).sequence_index}`) {
    const { status, body } = await reader.call(
      'GET',
      `/runs/${runId}/events?limit=1000${after}${query}`,
      undefined,
      [200, 404],
    );
    if (status === 404 || body.items.length === 0) return log;
    log.push(...body.items);
  }
}
