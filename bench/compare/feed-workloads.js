/** Feeds and appends through the raw driver, which costs the shared cores little. */
import { replay, withAudience } from '../driver/audience.js';
import { inThread, keepAppending, keepReplaying } from '../driver/load.js';
import { Delays, now, perSecond } from '../driver/measure.js';
import { fill, withWriter } from '../driver/writer.js';
import { goal } from './goals.js';

const FOLLOWERS = 1000;
const WRITERS = 64;
const REPLAY_EVENTS = 100_000;
const IDLE_FOLLOWERS = 10_000;
const WARM_UP_FOLLOWERS = 500;
const WARM_UP_EVENTS = 1000;

const ALL = ['runfeed', 'nchan', 'durable-streams', 'baseline'];
const DURABLE = ALL.filter((target) => target !== 'nchan');

/** Times what `write` sends to a new run. An untimed first event shows that every follower is live. */
async function deliver(run, followers, write) {
  return withAudience(run, followers, async (audience) => {
    await fill(run, 1);
    await audience.reach(1);
    const delays = new Delays();
    audience.onDelivery = (index, time) => delays.record(index, time);
    await write(audience, delays.sentAt);
    await audience.reach(run.written);
    return { rate: perSecond((run.written - 1) * followers, delays.sentAt[1]), ...delays.percentiles() };
  });
}

/** One follower and a writer at a steady 50 events a second. */
export const trickle = (run, durationMs) =>
  deliver(run, 1, (_, sentAt) =>
    withWriter(run, { sentAt }, (writer) => writer.appendSteadily(durationMs, 50)),
  );

const fanOut = (service, durationMs) => ({
  async round() {
    const run = await service.createRun();
    return deliver(run, FOLLOWERS, (_, sentAt) => inThread(keepAppending, [run], { durationMs, sentAt }));
  },
});

const lockstep = (service, durationMs) => ({
  async round() {
    const run = await service.createRun();
    return deliver(run, FOLLOWERS, (audience, sentAt) =>
      withWriter(run, { sentAt }, async (writer) => {
        for (const end = now() + durationMs; now() < end;) {
          await Promise.all([audience.reach(run.written + 1), writer.append()]);
        }
      }),
    );
  },
});

const appends = (batch) => (service, durationMs) => {
  const written = [];
  return {
    async round() {
      const runs = await Promise.all(Array.from({ length: WRITERS }, () => service.createRun()));
      written.push(...runs);
      const start = now();
      return { rate: perSecond(await keepAppending(runs, { batch, durationMs, keyed: true }), start) };
    },
    /** Reads back from a new process after a kill, so that no cache can stand in for storage. */
    async verify() {
      await service.servers[0].stop();
      await service.servers[0].start();
      for (const run of written) await replay(run);
    },
  };
};

const replays = (options) => async (service, durationMs) => {
  const run = await service.createRun(options);
  await fill(run, REPLAY_EVENTS);
  return {
    async round() {
      const start = now();
      return { rate: perSecond(await keepReplaying([run], { durationMs }), start) };
    },
  };
};

async function delay(service, durationMs) {
  // At 50 events a second, the compiler would take minutes to reach the state of a server in use.
  const run = await service.createRun();
  await deliver(run, 1, () => fill(run, WARM_UP_EVENTS, 1));
  return { round: async () => trickle(await service.createRun(), durationMs) };
}

const idleMemory = (service) => ({
  async round() {
    const [server] = service.servers;
    const run = await service.createRun();
    await fill(run, 1);
    return withAudience(run, WARM_UP_FOLLOWERS, async (audience) => {
      await audience.reach(1);
      const before = await server.residentKiB();
      await audience.join(IDLE_FOLLOWERS);
      await audience.reach(1);
      const after = await server.residentKiB();
      // They must all still be followers.
      await fill(run, 1);
      await audience.reach(2);
      return { kiB: (after - before) / IDLE_FOLLOWERS };
    });
  },
});

export const FEED_WORKLOADS = {
  fanout: {
    title: '1 run, 1,000 followers, one writer',
    targets: ALL,
    begin: fanOut,
    figures: {
      rate: { unit: 'deliveries/s', must: goal(2, 'nchan'), aim: goal(4, 'nchan') },
      p99: { unit: 'p99 delay, ms', lowerIsBetter: true, must: goal(0.5, 'baseline') },
    },
  },
  lockstep: {
    title: '1 run, 1,000 followers, in lockstep',
    targets: ALL,
    begin: lockstep,
    figures: { rate: { unit: 'deliveries/s', must: goal(0.5, 'nchan'), aim: goal(1, 'nchan') } },
  },
  append: {
    title: '64 writers, 1 event a request',
    targets: [...DURABLE, 'redis'],
    begin: appends(1),
    figures: {
      rate: {
        unit: 'events/s',
        must: goal(2.5, 'durable-streams', 'baseline'),
        aim: goal(4, 'durable-streams', 'baseline'),
      },
    },
  },
  batch: {
    title: '64 writers, 100 events a request',
    targets: [...DURABLE, 'redis'],
    begin: appends(100),
    figures: {
      rate: { unit: 'events/s', must: goal(1, 'durable-streams'), aim: goal(2, 'durable-streams') },
    },
  },
  replay: {
    title: 'Replay of 100,000 events, redacted',
    targets: DURABLE,
    begin: replays({ payloads: false }),
    figures: { rate: { unit: 'events/s', must: goal(4, 'baseline'), aim: goal(1, 'durable-streams') } },
  },
  payloads: {
    title: 'Replay of 100,000 events, with payloads',
    targets: ['runfeed', 'durable-streams'],
    begin: replays({ payloads: true }),
    figures: {
      rate: { unit: 'events/s', must: goal(1, 'durable-streams'), aim: goal(2, 'durable-streams') },
    },
  },
  delay: {
    title: '50 events/s, across two instances (Nchan and Durable Streams: one)',
    targets: ALL,
    setUp: { instances: 2 },
    begin: delay,
    figures: {
      p50: {
        unit: 'p50 delay, ms',
        lowerIsBetter: true,
        must: goal(1, 'durable-streams'),
        aim: goal(0.5, 'durable-streams'),
      },
    },
  },
  memory: {
    title: '10,000 idle followers',
    targets: ALL,
    // A process that has held followers before would reuse their memory.
    newProcessEachRound: true,
    begin: idleMemory,
    figures: {
      kiB: { unit: 'KiB each', lowerIsBetter: true, must: goal(0.9, 'baseline'), aim: goal(1, 'nchan') },
    },
  },
};
