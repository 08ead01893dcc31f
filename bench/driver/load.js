/** Sustained load. Each job takes `(runs, options)` and gives the events that it moved. */
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { replay } from './audience.js';
import { now } from './measure.js';
import { withWriter } from './writer.js';

const written = (runs) => runs.reduce((sum, run) => sum + run.written, 0);

/** One writer a run, each sending its next request as soon as the last is acknowledged. */
export async function keepAppending(runs, { durationMs, ...options }) {
  const before = written(runs);
  await Promise.all(runs.map((run) => withWriter(run, options, (writer) => writer.appendFor(durationMs))));
  return written(runs) - before;
}

/** One reader a run, each reading it from the start again and again. */
export async function keepReplaying(runs, { durationMs }) {
  const end = now() + durationMs;
  let events = 0;
  const read = async (run) => {
    for (; now() < end; events += run.written) await replay(run);
  };
  await Promise.all(runs.map(read));
  return events;
}

/** Runs one of the jobs above on another thread, where it neither waits for this one's sockets nor delays them. */
export async function inThread(job, runs, options) {
  const workerData = { job: job.name, runs, options };
  const [result] = await once(
    new Worker(new URL('load-thread.js', import.meta.url), { workerData }),
    'message',
  );
  result.runs.forEach((run, index) => (runs[index].written = run.written));
  return result.events;
}
