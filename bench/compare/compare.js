/**
 * A workload's `begin(service, durationMs)` gives `{round, verify?}` for one target, started with its `setUp`.
 * `round()` is called once to warm up and then once per round, and returns that round's figures.
 */
import { startCluster } from '../../tools/postgres-cluster.js';
import { median, now } from '../driver/measure.js';
import { profiled } from '../profile.js';
import { figure, printTable, progress, ratio } from '../report.js';
import { baseline } from '../targets/baseline.js';
import { createDatabase, sql } from '../targets/database.js';
import { dbos } from '../targets/dbos.js';
import { durableStreams } from '../targets/durable-streams.js';
import { nchan } from '../targets/nchan.js';
import { redis } from '../targets/redis.js';
import { runfeed } from '../targets/runfeed.js';
import { startSlowLink } from '../targets/slow-link.js';
import { FEED_WORKLOADS } from './feed-workloads.js';
import { judge } from './goals.js';
import { QUEUE_WORKLOADS } from './queue-workloads.js';
import { WEBHOOK_WORKLOADS } from './webhook-workloads.js';
import { WORKER_WORKLOADS } from './worker-workloads.js';

export const TARGETS = { runfeed, nchan, 'durable-streams': durableStreams, baseline, redis, dbos };
export const WORKLOADS = { ...WORKER_WORKLOADS, ...QUEUE_WORKLOADS, ...WEBHOOK_WORKLOADS, ...FEED_WORKLOADS };

const titleOf = (target) => TARGETS[target].title;

/** Starts the targets on a new cluster, and adds the figures of `rounds` rounds to `results`. */
async function measure(name, results, rounds, { durationMs, cpuProf, nchanWorkers }) {
  const workload = WORKLOADS[name];
  const { linkMs, ...setUp } = workload.setUp ?? {};
  const cluster = await startCluster();
  const link = linkMs && (await startSlowLink(cluster.url, linkMs));
  const newDatabase = () => createDatabase(link || cluster);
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
      Object.assign(
        entrant,
        await TARGETS[target].start({ newDatabase, instances: 1, nchanWorkers, ...setUp }),
      );
      Object.assign(entrant, await workload.begin(entrant, durationMs));
      if (!workload.newProcessEachRound && !workload.oneRound) await entrant.round();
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
    await entrant.close?.();
    for (const server of entrant.servers) await server.stop();
  }
  await link?.stop();
  await cluster.stop();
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
      ...[must, aim].map((goal) => judge(goal, medians, lowerIsBetter, titleOf)),
    ];
  });
}

/** Runs these workloads and prints their table, which has a column for each target that entered any. */
async function printComparison(names, options) {
  const entered = (name) => options.targets.filter((target) => WORKLOADS[name].targets.includes(target));
  const targets = [...new Set(names.flatMap(entered))];
  const rows = [];
  for (const name of names.filter((name) => entered(name).length > 0)) {
    const workload = WORKLOADS[name];
    const results = Object.fromEntries(entered(name).map((target) => [target, []]));
    const rounds = workload.oneRound ? 1 : options.rounds;
    const sessions = workload.newProcessEachRound ? rounds : 1;
    for (let i = 0; i < sessions; i++) await measure(name, results, rounds / sessions, options);
    rows.push(...rowsOf(workload, results, targets));
  }
  if (rows.length > 0) printTable(['Workload', ...targets.map(titleOf), 'Must reach', 'Aim for'], rows);
}

/** Runs the chosen workloads against the chosen targets. */
export async function compare(options) {
  const { workloads, targets, rounds, durationMs } = options;
  const notes = targets.map((target) => `- ${titleOf(target)}: ${TARGETS[target].prepare(options)}.`);
  for (const table of [WORKER_WORKLOADS, QUEUE_WORKLOADS, WEBHOOK_WORKLOADS, FEED_WORKLOADS]) {
    await printComparison(
      workloads.filter((name) => name in table),
      options,
    );
  }
  console.log(
    `\nMedians of ${rounds} x ${durationMs / 1000} s with 200-byte events, every delivery checked.`,
  );
  console.log(`In brackets: Runfeed's figure divided by that one.\n\n${notes.join('\n')}`);
}
