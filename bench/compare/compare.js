import { startCluster } from '../../tools/postgres-cluster.js';
import { median, now } from '../driver/measure.js';
import { profiled } from '../profile.js';
import { figure, printTable, progress, ratio, verdict } from '../report.js';
import { baseline } from '../targets/baseline.js';
import { sql } from '../targets/database.js';
import { durableStreams } from '../targets/durable-streams.js';
import { nchan } from '../targets/nchan.js';
import { runfeed } from '../targets/runfeed.js';
import { WORKLOADS } from './workloads.js';

export const TARGETS = { runfeed, nchan, 'durable-streams': durableStreams, baseline };

/** Starts the targets on a new cluster, and adds the figures of `rounds` rounds to `results`. */
async function measure(name, results, rounds, { durationMs, cpuProf, nchanWorkers }) {
  const workload = WORKLOADS[name];
  const { instances = 1 } = workload;
  const cluster = await startCluster();
  const entrants = [];
  const step = async (entrant, job) => {
    try {
      const result = await job();
      // Otherwise the next target would pay for writing out this one's pages.
      await sql(cluster.url, 'CHECKPOINT');
      return result;
    } catch (cause) {
      const output = entrant.servers?.map((server) => server.output).join('\n') ?? '';
      throw new Error(`${entrant.target} failed in ${name}: ${cause.message}\n${output}`, { cause });
    }
  };

  for (const target of Object.keys(results)) {
    const entrant = { target };
    entrants.push(entrant);
    await step(entrant, async () => {
      Object.assign(entrant, await TARGETS[target].start({ cluster, instances, nchanWorkers }));
      Object.assign(entrant, await workload.begin(entrant, durationMs));
      if (!workload.newProcessEachRound) await entrant.round();
    });
  }
  for (let round = 0; round < rounds; round++) {
    for (const entrant of entrants) {
      const { target, servers } = entrant;
      const profiling = cpuProf && target === 'runfeed' && round === rounds - 1;
      const [start, cpu] = [now(), process.cpuUsage()];
      const figures = await step(
        entrant,
        profiling ? () => profiled(name, servers, entrant.round) : entrant.round,
      );
      results[target].push(figures);
      const { user, system } = process.cpuUsage(cpu);
      const busy = Math.round((user + system) / 10 / (now() - start));
      const shown = Object.entries(figures).map(([key, value]) => `${key} ${figure(value)}`);
      progress(`${name.padEnd(9)}${target.padEnd(16)}${shown.join(', ')}; driver ${busy}% of a core`);
    }
    // Each round has a different target first.
    entrants.push(entrants.shift());
  }
  for (const entrant of entrants) {
    if (entrant.verify) await step(entrant, entrant.verify);
    for (const server of entrant.servers) await server.stop();
  }
  await cluster.stop();
}

function judge(goal, medians, lowerIsBetter) {
  if (!goal) return '';
  const peers = goal.peers.map((peer) => TARGETS[peer].title).join(' and ');
  const wanted = `${lowerIsBetter ? '≤' : '≥'} ${goal.times}x ${goal.peers.length > 1 ? 'better of ' : ''}${peers}`;
  if (['runfeed', ...goal.peers].some((target) => !(target in medians))) return `${wanted}: not run`;
  const best = (lowerIsBetter ? Math.min : Math.max)(...goal.peers.map((peer) => medians[peer]));
  const times = medians.runfeed / best;
  return `${wanted}: ${ratio(times)}, ${verdict(lowerIsBetter ? times <= goal.times : times >= goal.times)}`;
}

function rowsOf({ title, figures }, results, targets) {
  return Object.entries(figures).map(([key, { unit, lowerIsBetter, must, aim }]) => {
    const medians = Object.fromEntries(
      Object.entries(results).map(([target, rounds]) => [target, median(rounds.map((round) => round[key]))]),
    );
    const cell = (target) => {
      const compared = target !== 'runfeed' && target in medians && 'runfeed' in medians;
      return figure(medians[target]) + (compared ? ` (${ratio(medians.runfeed / medians[target])})` : '');
    };
    return [
      `${title}: ${unit}`,
      ...targets.map(cell),
      ...[must, aim].map((goal) => judge(goal, medians, lowerIsBetter)),
    ];
  });
}

/** Runs the chosen workloads against the chosen targets and prints the table. */
export async function compare(options) {
  const { targets, rounds, durationMs } = options;
  const notes = targets.map((target) => `- ${TARGETS[target].title}: ${TARGETS[target].prepare(options)}.`);
  const rows = [];
  for (const name of options.workloads) {
    const workload = WORKLOADS[name];
    const entered = targets.filter((target) => workload.targets.includes(target));
    const results = Object.fromEntries(entered.map((target) => [target, []]));
    const sessions = workload.newProcessEachRound ? rounds : 1;
    for (let i = 0; i < sessions; i++) await measure(name, results, rounds / sessions, options);
    rows.push(...rowsOf(workload, results, targets));
  }
  printTable(['Workload', ...targets.map((target) => TARGETS[target].title), 'Must reach', 'Aim for'], rows);
  console.log(
    `\nMedians of ${rounds} x ${durationMs / 1000} s with 200-byte events, every delivery checked.`,
  );
  console.log(`In brackets: Runfeed's figure divided by that one.\n\n${notes.join('\n')}`);
}
