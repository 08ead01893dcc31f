/** What one load does to the neighbour. */
import { fork } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { startCluster } from '../../tools/postgres-cluster.js';
import { now } from '../driver/measure.js';
import { figure, progress, ratio, verdict } from '../report.js';
import { LOADS } from './loads.js';
import { Neighbour } from './neighbour.js';
import { HARNESS, withSite } from './site.js';

const GOAL = { worstMs: 500, timesIdle: 5 };
const IDLE_MS = 1500;
/** A load that is over sooner would have too few appends for a median. */
const SHORTEST_LOAD_MS = 250;
/** The neighbour goes on for longer than the gap between two sweeps, so that a lease that ran out is seen to. */
const AFTERMATH_MS = 1200;

export const HARM_COLUMNS = [
  'Load',
  'Survived',
  '503s',
  'Other failures',
  'Runs lost',
  'Worst, ms',
  'p50, ms',
  'Of idle',
  'The load got',
  'Goals',
];

export const HARM_LEGEND =
  'The neighbour appends every 50 ms and heartbeats ten runs with 3 s leases. Waits count from when a request was due; ' +
  'the worst is of both kinds, and the p50 of appends. Goals: the server survives, no request fails, no run is lost, ' +
  `the worst wait is under ${GOAL.worstMs} ms, and the p50 is within ${GOAL.timesIdle}x of idle.`;

function runInProcess(message) {
  // Its stdout would mix with the tables.
  const child = fork(new URL('load-process.js', import.meta.url), { stdio: ['ignore', 2, 2, 'ipc'] });
  child.send(message);
  return new Promise((resolve, reject) => {
    child.on('message', resolve).on('error', reject);
    child.on('close', () => reject(new Error("The load's process ended without a report.")));
  });
}

/** The most connections that the server had before `work` settled. */
async function peakConnections({ query }, work) {
  const isOver = Promise.allSettled([work]).then(() => true);
  let peak = 0;
  do {
    const connections = await query(
      `SELECT FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend' AND application_name <> $1`,
      [HARNESS],
    );
    peak = Math.max(peak, connections.length);
  } while (!(await Promise.race([isOver, sleep(100)])));
  return peak;
}

async function observe(site, name, { durationMs, sized }) {
  const { server, keys, databaseUrl } = site;
  const data = await LOADS[name].prepare?.(site, sized);
  const neighbour = new Neighbour(site);
  let idle, report;
  try {
    await neighbour.start();
    const idleFrom = now();
    await sleep(IDLE_MS);
    idle = [idleFrom, now()];
    const running = runInProcess({ name, data, port: server.port, keys, databaseUrl, durationMs });
    const peak = LOADS[name].countsConnections && (await peakConnections(site, running));
    report = await running;
    if (peak) report.got.push(`at most ${peak} server connections`);
    await sleep(AFTERMATH_MS);
  } finally {
    await neighbour.stop();
  }
  if (!server.isRunning)
    progress(`The server died: ${/FATAL.*/.exec(server.output)?.[0] ?? server.output.slice(-300)}`);
  const p50 = neighbour.p50(report.from, Math.max(report.to, report.from + SHORTEST_LOAD_MS));
  const harm = await neighbour.harm(report.from);
  return { ...report, ...harm, p50, timesIdle: p50 / neighbour.p50(...idle), survived: server.isRunning };
}

function cells({ survived, unavailable, otherFailures, lostRuns, worstMs, p50, timesIdle, got, misses }) {
  const goals = {
    died: survived,
    failures: unavailable === 0 && otherFailures.length === 0,
    'runs lost': lostRuns === 0,
    worst: worstMs < GOAL.worstMs,
    p50: timesIdle <= GOAL.timesIdle,
  };
  const missed = [...Object.keys(goals).filter((goal) => !goals[goal]), ...misses];
  return [
    survived ? 'yes' : '**no**',
    figure(unavailable),
    otherFailures.join('; ') || '0',
    // A dead server ends no runs and refuses at once, which would look like good service.
    ...(survived ? [figure(lostRuns), figure(worstMs), figure(p50), ratio(timesIdle)] : ['', '', '', '']),
    got.join('; '),
    missed.length === 0 ? verdict(true) : `${verdict(false)}: ${survived ? missed.join(', ') : 'died'}`,
  ];
}

/** The cells after the first under `HARM_COLUMNS`. */
export async function measureHarm(sharedCluster, name, options) {
  const { settings, route } = LOADS[name];
  const cluster = settings ? await startCluster({ settings }) : sharedCluster;
  try {
    return cells(await withSite(cluster, { ...options, route }, (site) => observe(site, name, options)));
  } finally {
    if (settings) await cluster.stop();
  }
}
