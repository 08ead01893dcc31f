/** What workers really do: many runs through one client, and whole approval cycles. */
import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { deltaEvent } from '../driver/events.js';
import { median, now, perSecond } from '../driver/measure.js';
import { streamInLockstep, streamSteadily, withStreams } from '../driver/streams.js';
import { sql } from '../targets/database.js';
import { times } from '../wide/fixtures.js';
import { goal } from './goals.js';

const TOKENS_PER_S = 30;
const SNAPSHOT_MS = 90_000;
const DISK = { runs: 100, tokensEach: 500, tokenBytes: 50 };

const steadily = (service, durationMs, options) =>
  withStreams(service, 300, options, (runs) => streamSteadily(runs, durationMs, TOKENS_PER_S));

const streams = (service, durationMs) => ({
  round: async () => ({
    rate: await withStreams(service, 1000, {}, (runs) => streamInLockstep(runs, durationMs)),
  }),
});

const secondInstance = (service, durationMs) => ({
  async round() {
    const same = await steadily(service, durationMs, { followOn: 0 });
    const other = await steadily(service, durationMs, { followOn: 1 });
    return { p99: other.p99, times: other.p99 / same.p99 };
  },
});

/** Each token is stored by itself, as those of a model that is slower than the database are. */
const disk = (service) => ({
  async round() {
    const size = async () =>
      Number((await sql(service.databaseUrl, 'SELECT pg_database_size(current_database()) AS n')).rows[0].n);
    const stream = async () => {
      const run = await service.startStream();
      for (let i = 0; i < DISK.tokensEach; i++) {
        run.send(deltaEvent(randomBytes(DISK.tokenBytes / 2).toString('hex')));
        await run.flush();
      }
      await run.finish();
    };
    const before = await size();
    await Promise.all(times(DISK.runs, stream));
    return { bytes: ((await size()) - before) / (DISK.runs * DISK.tokensEach) };
  },
});

/** The same runs are timed three times before the snapshot, and three times once it has been open that long. */
const underSnapshot = (service, durationMs) => ({
  round: () =>
    withStreams(service, 100, {}, async (runs) => {
      const delayFor = async (ms) => (await streamSteadily(runs, ms, TOKENS_PER_S)).p50;
      const delay = async () =>
        median([await delayFor(durationMs), await delayFor(durationMs), await delayFor(durationMs)]);
      await delay();
      const before = await delay();
      const dump = new pg.Client(service.databaseUrl);
      await dump.connect();
      await dump.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
      await delayFor(SNAPSHOT_MS);
      const p50 = await delay();
      await dump.end();
      return { p50, times: p50 / before };
    }),
});

const cycles = (title, { atOnce = 64, must, aim, ...setUp }) => ({
  title,
  targets: ['runfeed', 'dbos'],
  setUp,
  begin: (service, durationMs) => ({
    async round() {
      const start = now();
      let count = 0;
      const lane = async () => {
        for (; now() < start + durationMs; count++) await service.cycle();
      };
      await Promise.all(times(atOnce, lane));
      return { rate: perSecond(count, start) };
    },
  }),
  figures: { rate: { unit: 'cycles/s', must: must && goal(must, 'dbos'), aim: aim && goal(aim, 'dbos') } },
});

export const WORKER_WORKLOADS = {
  streams: {
    title: '1,000 runs in one worker, a follower and a token in flight each',
    targets: ['runfeed', 'redis'],
    begin: streams,
    figures: { rate: { unit: 'tokens/s', must: goal(0.6, 'redis'), aim: goal(2, 'redis') } },
  },
  steady: {
    title: '300 runs at 30 tokens/s',
    targets: ['runfeed', 'redis'],
    begin: (service, durationMs) => ({ round: () => steadily(service, durationMs) }),
    figures: {
      p50: { unit: 'p50 delay, ms', lowerIsBetter: true },
      p99: { unit: 'p99 delay, ms', lowerIsBetter: true, must: goal(3, 'redis'), aim: goal(1, 'redis') },
    },
  },
  second: {
    title: 'The same, followed on a second instance',
    targets: ['runfeed'],
    setUp: { instances: 2 },
    begin: secondInstance,
    figures: {
      p99: { unit: 'p99 delay, ms', lowerIsBetter: true },
      times: { unit: 'times that on the first', lowerIsBetter: true, must: goal(2), aim: goal(1.2) },
    },
  },
  cycles: cycles('64 cycles at a time, as a library', { door: 'library', must: 3, aim: 5 }),
  http: cycles('The same over HTTP', { door: 'http', must: 2, aim: 3 }),
  distant: cycles('The same, 1 ms each way to the database', { door: 'http', linkMs: 1, must: 3, aim: 6 }),
  client: cycles('64 cycles at a time, through AgentWorker', { door: 'client' }),
  lone: cycles('One cycle at a time, as a library', { door: 'library', atOnce: 1, must: 1, aim: 2 }),
  disk: {
    title: 'Disk for each 50-byte token',
    targets: ['runfeed'],
    begin: disk,
    figures: { bytes: { unit: 'bytes', lowerIsBetter: true, must: goal(200), aim: goal(100) } },
  },
  snapshot: {
    title: '100 runs at 30 tokens/s under a snapshot held for 90 s',
    targets: ['runfeed'],
    oneRound: true,
    begin: underSnapshot,
    figures: {
      p50: { unit: 'p50 delay, ms', lowerIsBetter: true },
      times: { unit: 'times that before it', lowerIsBetter: true, must: goal(2), aim: goal(1) },
    },
  },
};
