/**
 * A case runs at `size` and at ten times it. `prepare(site, size)` stores what it needs and gives the timed
 * `operation(door)`, or `{before, operation}` where each call needs untimed work first. `linear` marks a job
 * that itself grows with the size; any other should cost the same at both.
 */
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { Audience } from '../driver/audience.js';
import { fill } from '../driver/writer.js';
import {
  approval,
  deltas,
  newRun,
  PAGE,
  pauseAndApprove,
  population,
  repeat,
  runWithEvents,
  times,
} from './fixtures.js';
import { PEOPLE, READERS, TENANT } from './people.js';

const OVER_HTTP = ['http', 'client'];

const hasItems = async (page, count) => assert.equal((await page).items.length, count);

/** Takes `count` items from a feed, checks each, and leaves. */
async function take(feed, count, check) {
  let taken = 0;
  for await (const item of feed) {
    check(item, taken);
    if (++taken === count) return;
  }
  assert.fail(`The feed ended after ${taken} of ${count} items.`);
}

const followFrom = (api, runId, cursor, count) =>
  take(api.follow(runId, { after_sequence_index: cursor }), count, (view, index) =>
    assert.equal(view.sequence_index, cursor + 1 + index),
  );

/** A case whose size is the number of runs in the tenant. They are stored once for all such cases. */
const amongRuns = (name, prepare) => ({
  name,
  size: 300,
  unit: 'runs stored',
  prepare: async (site, size) => prepare(await (site.population ??= population(site.seeder, size)), site),
});

/** A case on one run whose log holds `size` events. */
const onLongRun = (name, size, prepare, more) => ({
  name,
  size,
  unit: 'events in the run',
  prepare: async ({ seeder }, events) => prepare(await runWithEvents(seeder, events), events, seeder),
  ...more,
});

const list = (name, method, role, query = () => ({}), count = PAGE) =>
  amongRuns(
    `${name}, as ${role}`,
    (stored) => (door) => hasItems(door[role][method]({ ...query(stored), limit: PAGE }), count),
  );

const RUN_FILTERS = {
  status: () => ({ status: ['error'] }),
  agent_name: () => ({ agent_name: 'rare' }),
  owner_id: () => ({ owner_id: 'dora' }),
  request_id: () => ({ request_id: 'first' }),
  parent_run_id: ({ parent }) => ({ parent_run_id: parent }),
  label: () => ({ label: ['plan:rare'] }),
  created_before: ({ middle }) => ({ created_before: middle }),
  created_after: ({ middle }) => ({ created_after: middle }),
  tenant_id: () => ({ tenant_id: TENANT }),
};
const INBOX_FILTERS = { kind: 'input', agent_name: 'asker', can_answer: true };

const lists = [
  ...READERS.map((role) => list('run list', 'listRuns', role)),
  ...Object.entries(RUN_FILTERS).flatMap(([filter, query]) =>
    ['member', 'administrator'].map((role) =>
      list(`run list by ${filter}`, 'listRuns', role, query, filter === 'request_id' ? 1 : PAGE),
    ),
  ),
  ...READERS.map((role) => list('inbox', 'listPending', role)),
  ...Object.entries(INBOX_FILTERS).map(([filter, value]) =>
    list(`inbox by ${filter}`, 'listPending', 'member', () => ({ [filter]: value })),
  ),
];

async function pending(runId, seeder, calls) {
  await seeder.worker.pause(runId, approval(calls));
  return async ({ owner }) => assert.equal((await owner.getPending(runId)).pending_tool_calls.length, calls);
}

const reads = [
  onLongRun('pending pause', 10_000, (runId, _, seeder) => pending(runId, seeder, 1)),
  {
    name: 'pending pause with many calls',
    size: 100,
    unit: 'calls',
    linear: true,
    prepare: async ({ seeder }, calls) => pending(await newRun(seeder), seeder, calls),
  },
  onLongRun(
    'history page',
    10_000,
    (runId, events) =>
      ({ owner }) =>
        hasItems(owner.getEvents(runId, { after_sequence_index: events / 2, limit: 100 }), 100),
  ),
  onLongRun('history by a rare event_type', 10_000, async (runId, _, { worker }) => {
    await worker.append(runId, { events: [{ event_type: 'tool.started' }] });
    // A page looks only so far, so this is as many as it takes to reach the end.
    return async ({ owner }) => {
      const [query, found] = [{ event_type: ['tool.started'] }, []];
      for (let page; page?.has_more !== false; query.after_sequence_index = page.next_cursor)
        found.push(...(page = await owner.getEvents(runId, query)).items);
      assert.equal(found.length, 1);
    };
  }),
  {
    name: 'history page of past pauses',
    size: 10,
    unit: 'pauses',
    linear: true,
    async prepare({ seeder }, pauses) {
      const runId = await newRun(seeder);
      for (let i = 0; i < pauses; i++) {
        await pauseAndApprove(seeder, runId);
        await seeder.worker.claim(runId, {});
      }
      return ({ owner }) => hasItems(owner.getEvents(runId, { limit: 1000 }), 1 + 3 * pauses);
    },
  },
  ...['key', 'JWT'].map((kind) => ({
    name: `get a run, ${kind} auth`,
    size: 20,
    unit: 'credentials in turn',
    doors: OVER_HTTP,
    async prepare({ seeder, credentials }, count) {
      const runId = await newRun(seeder);
      const tokens = [];
      await repeat(count, async (i) =>
        tokens.push(await credentials[kind]({ ...PEOPLE.member, subject: `u${i}` })),
      );
      let turn = 0;
      return async ({ open }) =>
        assert.equal((await open(tokens[turn++ % count]).getRun(runId)).run_id, runId);
    },
  })),
];

const append = (name, size, unit, makeEvents) => ({
  name,
  size,
  unit,
  linear: true,
  async prepare({ seeder }, scale) {
    const [runId, events] = [await newRun(seeder), makeEvents(scale)];
    return ({ worker }) => worker.append(runId, { events });
  },
});

const roundTrip = (name, claim) =>
  amongRuns(name, async (_, { seeder }) => {
    const runId = await newRun(seeder, { agent_name: 'resumer' });
    return async (door) => {
      await pauseAndApprove(door, runId);
      assert.equal((await claim(door.worker, runId)).pause.outcome, 'approved');
    };
  });

const writes = [
  roundTrip('pause, answer, claim', (worker, runId) => worker.claim(runId, {})),
  roundTrip('pause, answer, claim by agent', (worker) => worker.claimNext({ agent_name: 'resumer' })),
  amongRuns('create a run', () => (door) => newRun(door, { request_id: randomUUID() })),
  append('append', 1, 'events a request', deltas),
  append('append a batch', 100, 'events a request', deltas),
  append('append a large event', 100, 'kB', (kB) => deltas(1, kB * 1000)),
  append('append a tool result of many fields', 1000, 'rows', (rows) => [
    {
      event_type: 'tool.completed',
      data: { result: times(rows, (id) => ({ id, name: 'é', price: id / 8 })) },
    },
  ]),
  {
    name: 'append with an idempotency key',
    size: 200,
    unit: 'earlier keys',
    async prepare({ seeder }, keys) {
      const [runId, events] = [await newRun(seeder), deltas(1)];
      const operation = ({ worker }) => worker.append(runId, { events }, { idempotencyKey: randomUUID() });
      await repeat(keys, () => operation(seeder));
      return operation;
    },
  },
  {
    name: 'erase a run',
    size: 1000,
    unit: 'events in the run',
    linear: true,
    prepare: ({ seeder }, events) => ({
      before: () => runWithEvents(seeder, events),
      operation: ({ owner }, runId) => owner.deleteRun(runId),
    }),
  },
];

const feeds = [
  onLongRun(
    'replay',
    1000,
    (runId, events) =>
      ({ owner }) =>
        followFrom(owner, runId, 0, events),
    { linear: true },
  ),
  {
    name: 'replay of 100 kB events',
    size: 10,
    unit: 'events',
    linear: true,
    async prepare({ seeder }, count) {
      const runId = await newRun(seeder);
      await repeat(count, () => seeder.worker.append(runId, { events: deltas(1, 100_000) }));
      return ({ owner }) => followFrom(owner, runId, 0, count);
    },
  },
  {
    name: 'followers resume together',
    size: 50,
    unit: 'followers',
    linear: true,
    async prepare({ seeder }, followers) {
      const runId = await runWithEvents(seeder, 100);
      return ({ owner }) => Promise.all(times(followers, () => followFrom(owner, runId, 90, 10)));
    },
  },
  {
    name: 'reconnect storm',
    size: 500,
    unit: 'followers',
    linear: true,
    doors: ['http'],
    async prepare({ addTenant }, followers) {
      const run = await (await addTenant('storm'))();
      await fill(run, 100);
      return async () => {
        const audience = new Audience(run);
        try {
          await audience.join(followers, { seen: 90, headers: { 'Last-Event-ID': 90 }, wave: followers });
          await audience.reach(run.written);
        } finally {
          audience.leave();
        }
      };
    },
  },
  {
    name: 'GET /live, a new run reaches every listener',
    size: 10,
    unit: 'listeners',
    linear: true,
    doors: OVER_HTTP,
    prepare: (_, listeners) => ({
      async before({ member }) {
        const open = times(listeners, () => member.followAll());
        await Promise.all(open.map((feed) => feed.next()));
        return open;
      },
      async operation(door, open) {
        const runId = await newRun(door);
        await Promise.all(open.map((feed) => take(feed, 1, ({ run }) => assert.equal(run.run_id, runId))));
      },
    }),
  },
  {
    name: 'GET /live, catching up',
    size: 100,
    unit: 'missed events',
    linear: true,
    doors: OVER_HTTP,
    async prepare({ seeder }, missed) {
      let cursor;
      await take(seeder.member.followAll(), 1, (ready) => ({ cursor } = ready));
      await repeat(missed, () => newRun(seeder));
      return ({ member }) =>
        take(member.followAll({ cursor }), 1 + missed, ({ type }, i) =>
          assert.equal(type, i ? 'activity' : 'ready'),
        );
    },
  },
];

const startUp = {
  ...amongRuns('start-up', (_, { halt, start }) => ({ before: halt, operation: start })),
  doors: ['http', 'library'],
};

/** Lists come first, while the tenant holds exactly the runs that their size says. */
export const CASES = [...lists, ...reads, ...writes, ...feeds, startUp];
