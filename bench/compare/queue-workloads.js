/** From a service's start of a run to its result, with a handler that does nothing. */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { median, now, perSecond } from '../driver/measure.js';
import { progress } from '../report.js';
import { times } from '../wide/fixtures.js';
import { goal } from './goals.js';

/** For a peer that polls: how often its queue and its wait for a result look, in ms. */
const POLLING = [
  [1, 1],
  [1, 3],
  [1, 20],
  [5, 50],
  [20, 20],
  [20, 100],
];
/** DBOS looks for new and deleted queues once a second. */
const SETTLE_MS = 1_200;

async function measure({ request }, atOnce, durationMs) {
  const [start, delays] = [now(), []];
  const lane = async () => {
    for (let began; (began = now()) < start + durationMs; delays.push(now() - began))
      assert.equal(await request(began), began);
  };
  await Promise.all(times(atOnce, lane));
  return { rate: perSecond(delays.length, start), p50: median(delays) };
}

/** A target has stood idle during the other's turn, and would be timed while it compiles its code again. */
const underLoad = (...load) => measure(...load).then(() => measure(...load));

/** Tries each setting, and keeps the fastest for this load. */
async function bestPolling({ queueWith }, atOnce, durationMs) {
  const tried = [];
  for (const polling of POLLING) {
    const queue = await queueWith(polling);
    await sleep(SETTLE_MS);
    await measure(queue, atOnce, durationMs / 4);
    tried.push({ polling, ...(await measure(queue, atOnce, durationMs / 2)) });
    await queue.stop();
  }
  const [{ polling }] = tried.toSorted((one, other) => other.rate - one.rate);
  progress(
    `polling: ${tried.map((each) => `${each.polling.join('/')} ms ${Math.round(each.rate)}/s`).join(', ')}`,
  );
  return polling;
}

async function begin(service, atOnce, durationMs) {
  if (!service.queueWith) {
    // The same warm-up as the peer gets from its search for a setting.
    await measure(service, atOnce, POLLING.length * durationMs * 0.75);
    return { round: () => underLoad(service, atOnce, durationMs) };
  }
  const polling = await bestPolling(service, atOnce, durationMs);
  return {
    // Its queue exists only for its own rounds, or that polling would slow the other target's.
    async round() {
      const queue = await service.queueWith(polling);
      await sleep(SETTLE_MS);
      const figures = await underLoad(queue, atOnce, durationMs);
      await queue.stop().then(() => sleep(SETTLE_MS));
      return figures;
    },
  };
}

const queued = (title, queue, atOnce, figures) => ({
  title,
  targets: ['runfeed', 'dbos'],
  setUp: { queue },
  begin: (service, durationMs) => begin(service, atOnce, durationMs),
  figures,
});
const RATE = { rate: { unit: 'runs/s', must: goal(2, 'dbos') } };
const DELAY = { p50: { unit: 'p50 delay, ms', lowerIsBetter: true, must: goal(1, 'dbos') } };

export const QUEUE_WORKLOADS = {
  queue: queued('Start to result, 64 at a time, over HTTP', 'http', 64, RATE),
  served: queued('The same through the client and serve', 'client', 64, RATE),
  result: queued('Start to result, one at a time, over HTTP', 'http', 1, DELAY),
  awaited: queued('The same through the client and serve', 'client', 1, DELAY),
};
