/** Reads that are never taken, that search far, or that come all at once. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Audience } from '../driver/audience.js';
import { fill } from '../driver/writer.js';
import { approval, deltas, newRun, PAGE, repeat, times } from '../wide/fixtures.js';
import { longRun, multiplyRun } from './seed.js';

const unreadPages = (title, sockets, requestsEach) => ({
  title,
  async prepare({ door }) {
    const runId = await newRun(door);
    await door.worker.append(runId, { events: deltas(1000, 4000) });
    return `/runs/${runId}/events?limit=1000`;
  },
  async run(load, path) {
    times(sockets, () => load.stall('socket', 'owner', path, requestsEach));
    await sleep(load.durationMs);
  },
});

/** Each reader pages through a run of a million events, whose last is the only `tool.started`, and starts again. */
const filteredHistory = (title, readers, types) => ({
  title,
  async prepare(site, sized) {
    const runId = await longRun(site, sized(1_000_000));
    await site.door.worker.append(runId, { events: [{ event_type: 'tool.started' }] });
    return runId;
  },
  async run(load, runId) {
    const path = `/runs/${runId}/events?${types.map((type) => `event_type=${type}`).join('&')}`;
    const cursors = times(readers, () => 0);
    await load.lanes(readers, async (lane) => {
      const { ok, json } = await load.call(
        'page',
        'owner',
        'GET',
        `${path}&after_sequence_index=${cursors[lane]}`,
      );
      if (ok)
        cursors[lane] = json.items.length === 0 && json.next_cursor > cursors[lane] ? json.next_cursor : 0;
    });
  },
});

export const READ_LOADS = {
  unread: unreadPages('200 sockets that never read a 4 MB page', 200, 1),
  pipelined: unreadPages('200 such requests pipelined on each of 4 sockets', 4, 200),

  'stalled-feeds': {
    title: '200 stalled feeds on 10 runs that keep growing',
    prepare: ({ door }) => Promise.all(times(10, () => newRun(door))),
    async run(load, runIds) {
      const body = Buffer.from(JSON.stringify({ events: deltas(100, 5000) }));
      load.begin();
      for (const runId of runIds) times(20, () => load.stall('feed', 'owner', `/runs/${runId}/live`));
      let turn = 0;
      await load.lanes(2, () =>
        load.call('500 kB append', 'worker', 'POST', `/runs/${runIds[turn++ % runIds.length]}/events`, body),
      );
    },
  },

  'absent-types': filteredHistory(
    '12 history readers with 900 absent types',
    12,
    times(900, (index) => `t${index.toString(36)}`),
  ),
  'rare-type': filteredHistory('20 readers of one rare type in 1,000,000 events', 20, ['tool.started']),

  'can-answer': {
    title: '8 readers of `can_answer=true` behind 1,000 pauses of others',
    async prepare(site, sized) {
      const { door } = site;
      const runId = await newRun(door);
      await door.worker.pause(runId, { ...approval(), approvers: ['user:dora'] });
      await multiplyRun(site, runId, sized(1000));
      await repeat(PAGE, async () => door.worker.pause(await newRun(door), approval()));
    },
    run: (load) =>
      load.lanes(8, () => load.call('page', 'member', 'GET', `/pending?can_answer=true&limit=${PAGE}`)),
  },

  resume: {
    title: '500 followers resuming together, again and again',
    async prepare({ addTenant }) {
      const run = await (await addTenant('storm'))();
      await fill(run, 100);
      return run;
    },
    run: (load, run) =>
      load.lanes(1, async () => {
        const audience = new Audience(run);
        try {
          await audience.join(500, { seen: 90, headers: { 'Last-Event-ID': 90 }, wave: 500 });
          await audience.reach(run.written);
          load.tally.add('wave', 'caught up');
        } catch (error) {
          load.tally.add('wave', error.code ?? error.message.slice(0, 12));
        } finally {
          audience.leave();
        }
      }),
  },
};
