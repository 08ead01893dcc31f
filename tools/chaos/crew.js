/** Worker processes, one for each signal at each moment of an approved call, and the striking of them. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { between } from './caller.js';
import { endOfClaim, hasLanded } from './queue-audit.js';

const SIGNALS = { SIGKILL: 'kill -9', SIGTERM: 'SIGTERM', SIGSTOP: 'SIGSTOP past its lease' };
const MOMENTS = ['before', 'during', 'after'];
const CALM_MS = [500, 5_000];

const children = new Set();
process.on('exit', () => children.forEach((child) => child.kill('SIGKILL')));

function startWorker(settings, report) {
  const child = fork(new URL('worker-process.js', import.meta.url), {
    env: { CHAOS_WORKER: JSON.stringify(settings) },
    stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
  });
  children.add(child);
  let lastSignal, onStrike;
  createInterface(child.stdout).on('line', (line) => {
    const { strike, problem } = JSON.parse(line);
    if (strike) onStrike(strike);
    else report(problem);
  });
  const exited = once(child, 'close').then(([code, signal]) => {
    children.delete(child);
    const isExpected = lastSignal && (lastSignal === 'SIGKILL' ? signal === lastSignal : code === 0);
    if (!isExpected) report(`A worker process exited with ${code ?? signal}.`);
  });
  return {
    exited,
    /** Resolves, when the worker has got there, to the run, the claim and the call. */
    strike({ signal, moment }) {
      if (signal !== 'SIGSTOP') lastSignal = signal;
      child.send({ signal, moment });
      return new Promise((resolve) => (onStrike = resolve));
    },
    wake: () => child.kill('SIGCONT'),
    kill: () => (child.kill((lastSignal = 'SIGKILL')), exited),
  };
}

/** A worker that woke while its run was still queued would be refused for that alone, with no need of the fence. */
const hasMovedOn = (log, claim) =>
  endOfClaim(log, claim) && !['run.requeued', 'run.released'].includes(log.at(-1).event_type);

/** Each of `faults` counts the strikes that the run's log shows to have landed as aimed. */
export function startCrew({ settings, readLog, report }) {
  const faults = Object.entries(SIGNALS).flatMap(([signal, name]) =>
    MOMENTS.map((moment) => ({
      signal,
      moment,
      name: `${name}: a worker ${moment} an approved call`,
      count: 0,
    })),
  );
  const workers = faults.map(() => startWorker(settings, report));

  async function strike(fault, place) {
    const hit = { ...fault, ...(await workers[place].strike(fault)) };
    if (fault.signal === 'SIGSTOP') {
      await sleep(settings.lease_s * 1000);
    } else {
      await workers[place].exited;
      workers[place] = startWorker(settings, report);
    }
    let log;
    while (!hasMovedOn((log = await readLog(hit.run_id)), hit.claim)) await sleep(150);
    if (fault.signal === 'SIGSTOP') workers[place].wake();
    if (hasLanded(hit, log)) fault.count++;
  }

  /** Goes on past `endAt` until the fault has landed once. */
  async function keepStriking(fault, place, endAt) {
    while (fault.count === 0 || performance.now() < endAt) {
      await strike(fault, place);
      await sleep(Math.max(0, Math.min(between(...CALM_MS), endAt - performance.now())));
    }
  }

  return {
    faults,
    strikeFor: (seconds) =>
      Promise.all(faults.map((fault, at) => keepStriking(fault, at, performance.now() + seconds * 1000))),
    stop: () => Promise.all(workers.map((worker) => worker.kill())),
  };
}
