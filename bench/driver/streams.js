/** One worker that holds many runs, each with a follower of its own. */
import { setTimeout as sleep } from 'node:timers/promises';
import { repeat } from '../wide/fixtures.js';
import { Audience } from './audience.js';
import { deltaEvent, TEXT_BYTES, writeText } from './events.js';
import { Delays, now } from './measure.js';

const text = Buffer.alloc(TEXT_BYTES);

function sendToken(run) {
  writeText(text, 0, run.base + run.written++);
  run.send(deltaEvent(text.latin1Slice()));
}

const delivered = (runs) => Promise.all(runs.map((run) => run.audience.reach(run.written)));

/** Runs `job` on `count` new runs, whose followers have each had a first token. Then it finishes them. */
export async function withStreams(service, count, options, job) {
  const runs = [];
  await repeat(count, async () => {
    const run = await service.startStream(options);
    run.audience = new Audience(run);
    runs.push(run);
    await run.audience.join(1);
    sendToken(run);
  });
  await delivered(runs);
  const result = await job(runs);
  for (const { audience } of runs) audience.leave();
  await repeat(count, (index) => runs[index].finish());
  return result;
}

/** Each run sends its next token when its follower has the last. Gives tokens a second. */
export async function streamInLockstep(runs, durationMs) {
  const start = now();
  let tokens = 0;
  for (const run of runs) {
    run.audience.onDelivery = () => (tokens++, sendToken(run));
    sendToken(run);
  }
  await sleep(durationMs);
  const rate = (tokens * 1000) / (now() - start);
  for (const { audience } of runs) audience.onDelivery = null;
  await delivered(runs);
  return rate;
}

/** Each run sends `perSecond` tokens, and the runs take turns evenly. Gives the delays, from the send to the follower. */
export async function streamSteadily(runs, durationMs, perSecond) {
  const delays = new Delays();
  runs.forEach((run, turn) => {
    const first = run.written;
    run.audience.onDelivery = (index, time) => delays.record((index - first) * runs.length + turn, time);
  });
  const [start, perMs] = [now(), (runs.length * perSecond) / 1000];
  for (let token = 0; token < durationMs * perMs; token++) {
    const due = start + token / perMs;
    if (due > now()) await sleep(1);
    // From when it was due, so that a worker that falls behind is charged for it.
    delays.sentAt[token] = Math.min(due, now());
    sendToken(runs[token % runs.length]);
  }
  await delivered(runs);
  return delays.percentiles();
}
