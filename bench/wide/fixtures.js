/** What the cases store before they are timed. It is all written through a door, as a worker would. */
import { randomBytes } from 'node:crypto';
import { deltaEvent, TEXT_BYTES } from '../driver/events.js';

export const PAGE = 20;
const AT_ONCE = 8;
const BATCH_EVENTS = 1000;

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
export const deltas = (count, bytes = TEXT_BYTES) =>
  times(count, () => deltaEvent(randomBytes(bytes).toString('base64url').slice(0, bytes)));

export const approval = (calls = 1) => ({
  kind: 'approval',
  tool_calls: times(calls, (index) => ({ id: `call-${index}`, name: 'refund', params: { order: index } })),
});

export async function repeat(count, job) {
  let next = 0;
  const lane = async () => {
    while (next < count) await job(next++);
  };
  await Promise.all(times(AT_ONCE, lane));
}

export async function newRun({ worker }, more) {
  const run = { agent_name: 'support', owner_id: 'alice', shared_with: ['group:reviewers'], ...more };
  return (await worker.createRun(run)).run_id;
}

export async function runWithEvents(door, count) {
  const runId = await newRun(door);
  const events = deltas(Math.min(count, BATCH_EVENTS));
  for (let sent = 0; sent < count; sent += events.length) await door.worker.append(runId, { events });
  return runId;
}

export async function pauseAndApprove({ worker, owner }, runId) {
  const { pause_id } = await worker.pause(runId, approval());
  await owner.decide(runId, { expected_pause_id: pause_id, approved: true });
}

/**
 * Stores `count` runs, a third of them awaiting approval. Only one page of them matches each filter, and it
 * lies at the far end of its list, so a filter that walks the list shows as growth.
 */
export async function population(door, count) {
  const { worker } = door;
  const parent = await newRun(door, { request_id: 'first' });
  await repeat(PAGE, async () => {
    const rare = { agent_name: 'rare', owner_id: 'dora', labels: { plan: 'rare' }, parent_run_id: parent };
    await worker.finish(await newRun(door, rare), { status: 'error' });
  });
  const middle = new Date().toISOString();
  await repeat(count - 2 * PAGE - 1, async (index) => {
    const runId = await newRun(door, { labels: { plan: 'usual' } });
    if (index % 3 === 0) await worker.pause(runId, approval());
  });
  await repeat(PAGE, async () => {
    await worker.pause(await newRun(door, { agent_name: 'asker' }), { kind: 'input', question: 'Which?' });
  });
  return { parent, middle };
}
