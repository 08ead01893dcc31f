/** What ten times the size costs. */
import { median, now } from '../driver/measure.js';
import { figure, ratio, verdict } from '../report.js';
import { createDatabase } from '../targets/database.js';
import { CASES } from '../wide/cases.js';
import { timeInTurn } from '../wide/timing.js';
import { caller } from './caller.js';
import { isErased, keyRemovalMs, longRun, prolificKey } from './seed.js';
import { poll, withSite } from './site.js';

const SCALES = [1, 10];
const MOST_GROWTH = 12;
const BOUND_MS = 120_000;
const FOLLOWER_ROUND_MS = 500;

export const GROWTH_COLUMNS = [
  'Job',
  'Size',
  'Smaller, ms',
  'Larger, ms',
  'Growth',
  `At most ${MOST_GROWTH}x`,
];

/** The server failed the job, which is a result and not a fault of the harness. */
class NotDone extends Error {}

async function remove({ server, keys }, role, path) {
  const { ok, status } = await caller(server.port, keys[role])('DELETE', path);
  if (!ok) throw new NotDone(`got ${status}`);
}

async function waitFor(isDone, everyMs) {
  if (!(await poll(isDone, now() + BOUND_MS, everyMs))) throw new NotDone(`over ${figure(BOUND_MS)}`);
}

async function timeErasure(site, events) {
  const runId = await longRun(site, events);
  const start = now();
  await remove(site, 'owner', `/runs/${runId}`);
  await waitFor(() => isErased(site, runId), 10);
  return [now() - start];
}

async function timeRevocation(site, issued) {
  const key = await prolificKey(site, issued);
  const start = now();
  await remove(site, 'keeper', `/keys/${key.id}`);
  const answerMs = now() - start;
  let removalMs;
  await waitFor(async () => (removalMs = await keyRemovalMs(site, key)) !== undefined, 250);
  return [answerMs, removalMs];
}

/** Times `job` on a new site for each size and round. A size that fails gives the reason instead of its times. */
const onServer = (job) => async (cluster, sizes, options) => {
  const results = [];
  for (const size of sizes) {
    try {
      const rounds = [];
      while (rounds.length < options.rounds)
        rounds.push(await withSite(cluster, options, (site) => job(site, size)));
      results.push(rounds[0].map((_, part) => median(rounds.map((round) => round[part]))));
    } catch (error) {
      if (!(error instanceof NotDone)) throw error;
      results.push(error.message);
    }
  }
  return results;
};

async function timeFollowers(cluster, sizes, { rounds }) {
  // This imports the build, which the other commands may not need.
  const { startLibrarySite } = await import('../wide/library-site.js');
  const { name, prepare } = CASES.find((one) => one.name === 'followers resume together');
  const site = await startLibrarySite(await createDatabase(cluster));
  try {
    const entrants = [];
    for (const size of sizes) entrants.push([await prepare(site, size), site.doors.library]);
    return (await timeInTurn(name, entrants, { rounds, durationMs: FOLLOWER_ROUND_MS })).map((ms) => [ms]);
  } finally {
    await site.stop();
  }
}

/** `measure(cluster, sizes, options)` gives, for each size, a time for each of the `titles`. */
export const GROWTHS = {
  'grow-erase': { titles: ['Erasing a run'], size: 100_000, unit: 'chunks', measure: onServer(timeErasure) },
  'grow-revoke': {
    titles: ['Revoking a key: the answer', 'Revoking a key: first removal to last'],
    size: 50_000,
    unit: 'issued keys',
    measure: onServer(timeRevocation),
  },
  'grow-resume': {
    titles: ['Library followers resuming together'],
    size: 50,
    unit: 'followers',
    measure: timeFollowers,
  },
};

/** Rows under `GROWTH_COLUMNS`. */
export async function measureGrowth(cluster, name, options) {
  const { titles, size, unit, measure } = GROWTHS[name];
  const sizes = SCALES.map((scale) => scale * options.sized(size));
  const results = await measure(cluster, sizes, options);
  return titles.map((title, part) => {
    const times = results.map((result) => (Array.isArray(result) ? result[part] : result));
    const growth = times[1] / times[0];
    return [
      title,
      `${sizes.map(figure).join(' → ')} ${unit}`,
      ...times.map((time) => (typeof time === 'number' ? figure(time) : time)),
      Number.isNaN(growth) ? '' : ratio(growth),
      verdict(growth <= MOST_GROWTH),
    ];
  });
}
