/** One tenant's delay at 50 events a second, while another floods the same process. */
import { setTimeout as sleep } from 'node:timers/promises';
import { trickle } from '../compare/feed-workloads.js';
import { inThread, keepAppending, keepReplaying } from '../driver/load.js';
import { median, now } from '../driver/measure.js';
import { fill } from '../driver/writer.js';
import { figure, progress } from '../report.js';
import { startRunfeed } from '../targets/runfeed-server.js';
import { times } from './fixtures.js';

const QUIET_MS = 2000;
/** The flood starts this long before the quiet tenant, and outlasts it by as much. */
const MARGIN_MS = 300;

const appending = (batch) => async (createRun) => {
  const runs = await Promise.all(times(64, () => createRun()));
  return (durationMs) => inThread(keepAppending, runs, { durationMs, batch });
};

async function replaying(createRun) {
  const run = await createRun();
  await fill(run, 20_000);
  return (durationMs) => inThread(keepReplaying, Array(16).fill(run), { durationMs });
}

export const FLOODS = [
  { name: 'neighbour idle', prepare: () => async () => 0 },
  { name: 'neighbour with 64 writers, 1 event a request', prepare: appending(1) },
  { name: 'neighbour with 64 writers, 100 events a request', prepare: appending(100) },
  { name: 'neighbour with 16 replays of 20,000 events', prepare: replaying },
];

export const FLOOD_COLUMNS = ['p50 delay, ms', 'p99 delay, ms', "The neighbour's events/s"];

/** The cells under `FLOOD_COLUMNS` for each flood. */
export async function measureFloods(floods, databaseUrl, { rounds }) {
  const { servers, addTenant } = await startRunfeed({ databaseUrl });
  const [quiet, noisy] = [await addTenant('quiet'), await addTenant('noisy')];
  await trickle(await quiet(), QUIET_MS);
  const rows = [];
  for (const { name, prepare } of floods) {
    const flood = await prepare(noisy);
    const results = [];
    while (results.length < rounds) {
      const [run, start] = [await quiet(), now()];
      const [events, { p50, p99 }] = await Promise.all([
        flood(QUIET_MS + 2 * MARGIN_MS),
        sleep(MARGIN_MS).then(() => trickle(run, QUIET_MS)),
      ]);
      results.push([p50, p99, (events * 1000) / (now() - start)]);
    }
    rows.push(FLOOD_COLUMNS.map((_, column) => figure(median(results.map((result) => result[column])))));
    progress(`${name}: ${rows.at(-1).join(', ')}`);
  }
  await servers[0].stop();
  return rows;
}
