/** What a webhook costs the cycle workload, and how soon it tells of a pause. */
import { setTimeout as sleep } from 'node:timers/promises';
import { inTime, median, now, perSecond } from '../driver/measure.js';
import { approval, times } from '../wide/fixtures.js';
import { goal } from './goals.js';

const CYCLE_EVENTS = ['run.started', 'run.paused', 'run.resumed', 'run.claimed', 'run.completed'];
/** Before each lone pause, so that the start of its run has been dealt with. */
const QUIET_MS = 20;

async function runCycles({ cycle }, durationMs) {
  const start = now();
  let count = 0;
  const lane = async () => {
    for (; now() < start + durationMs; count++) await cycle();
  };
  await Promise.all(times(64, lane));
  return { count, start };
}

/** Its rate counts the time until the last event has arrived, so that falling behind is no gain. */
async function withWebhook(service, durationMs, eventTypes) {
  const heard = new Set();
  let hasAll = () => undefined;
  const remove = await service.addWebhook(eventTypes, (_, runId, index) =>
    hasAll(heard.add(`${runId} ${index}`)),
  );
  const { count, start } = await runCycles(service, durationMs);
  const [endedAt, due] = [now(), count * eventTypes.length];
  const arriving = new Promise((resolve) => (hasAll = () => heard.size >= due && resolve())());
  await inTime(arriving, () => `${heard.size} of ${due} events arrived.`);
  const figures = { rate: perSecond(count, start), behind: now() - endedAt };
  await remove();
  return figures;
}

/** The rate without a webhook is taken before and after, since the tables grow meanwhile. */
const cost = (title, eventTypes, must) => ({
  title,
  targets: ['runfeed'],
  setUp: { webhooks: true },
  begin: (service, durationMs) => ({
    async round() {
      const plainRate = () =>
        runCycles(service, durationMs).then(({ count, start }) => perSecond(count, start));
      const before = await plainRate();
      const { rate, behind } = await withWebhook(service, durationMs, eventTypes);
      return { rate, share: (2 * rate) / (before + (await plainRate())), behind };
    },
  }),
  figures: {
    rate: { unit: 'cycles/s' },
    share: { unit: 'times the rate without it', must: must && goal(must) },
    behind: { unit: 'last delivery after the last cycle, ms', lowerIsBetter: true, must: goal(500) },
  },
});

/** From sending a pause until `listen` hears of it. */
async function medianDelay({ worker }, durationMs, listen) {
  let onPause;
  const stop = await listen((type) => type === 'run.paused' && onPause(now()));
  const delays = [];
  for (const start = now(); now() < start + durationMs;) {
    const { run_id, claim_id } = await worker.createRun({ agent_name: 'bench', owner_id: 'alice' });
    await sleep(QUIET_MS);
    const heard = inTime(new Promise((resolve) => (onPause = resolve)), () => 'a pause did not arrive.');
    const sentAt = now();
    await worker.pause(run_id, approval(), { claimId: claim_id });
    delays.push((await heard) - sentAt);
  }
  await stop();
  return median(delays);
}

export const WEBHOOK_WORKLOADS = {
  hook: cost('64 cycles at a time over HTTP, with a webhook for run.paused', ['run.paused'], 0.8),
  'hook-all': cost('The same, with a webhook for all five events of a cycle', CYCLE_EVENTS),
  notice: {
    title: 'A lone pause, to its receiver',
    targets: ['runfeed'],
    setUp: { webhooks: true },
    begin: (service, durationMs) => ({
      async round() {
        const live = await medianDelay(service, durationMs, service.followAll);
        const p50 = await medianDelay(service, durationMs, (hear) =>
          service.addWebhook(['run.paused'], hear),
        );
        return { p50, times: p50 / live };
      },
    }),
    figures: {
      p50: { unit: 'p50 delay, ms', lowerIsBetter: true },
      times: { unit: 'times that of GET /live', lowerIsBetter: true, must: goal(3) },
    },
  },
};
