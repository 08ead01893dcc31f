import * as fc from 'fast-check';
import { UNSCOPED } from '../../src/domain/tenant-scope.js';
import { RunStore } from '../../src/store/run-store.js';
import { approval } from '../support/api.js';
import { useService } from '../support/service.js';

const service = useService();
const WORKER = { actor: { subject: 'worker' } };
const NAMES = ['ann', 'bob', 'cy'];

const hasNamed = (name) => (run) => [run.owner, ...run.shared, ...run.guests].includes(name);
const isNorth = ({ labels }) => labels.team === 'north';

/** Each with its reach, and that rule again in the model's terms. */
const READERS = [
  ...NAMES.map((name) => ({ name, reach: { readers: [`user:${name}`] }, has: hasNamed(name) })),
  { name: 'admin', reach: {}, has: () => true },
  { name: 'north', reach: { allows: async (run) => isNorth(run) }, has: isNorth },
  {
    name: 'ann in the north',
    reach: { readers: ['user:ann'], allows: isNorth },
    has: (run) => hasNamed('ann')(run) && isNorth(run),
  },
  { name: 'foreigner', tenant: 'globex', reach: {}, has: () => false },
];

const entries = (names) => names.map((name) => `user:${name}`);
const step = fc.oneof(
  fc.record({ owner: fc.constantFrom('worker', ...NAMES), shared: fc.subarray(NAMES, { maxLength: 1 }) }),
  fc.record({ team: fc.constantFrom('north', 'south') }),
  fc.record({ guests: fc.subarray(NAMES, { minLength: 1, maxLength: 2 }) }),
);
const plays = fc.tuple(fc.array(step, { minLength: 2, maxLength: 6 }), fc.boolean());
/** Chance seldom meets both parts of a reach, and then takes one away. */
const SCRIPTED = [[[[{ team: 'north' }, { owner: 'ann', shared: [] }, { team: 'south' }], true]]];

/** Takes a step. Gives the run after it, and whether its access or labels count as changed. */
async function take(store, { run_id, pause_id }, before, { owner, shared, team, guests }) {
  if (guests) {
    const request = { expected_pause_id: pause_id, approvers: entries(guests) };
    await store.setApprovers('acme', run_id, request, WORKER);
    return [{ ...before, guests }, before.guests.some((name) => !guests.includes(name))];
  }
  if (team) await store.setLabels('acme', run_id, { labels: { team } });
  else await store.setAccess('acme', run_id, { owner_id: owner, shared_with: entries(shared) });
  const after = { ...before, ...(team ? { labels: { team } } : { owner, shared }) };
  return [after, JSON.stringify(after) !== JSON.stringify(before)];
}

test('a change goes to those who reach the run, a removal to those who did, and nothing to anyone else', async () => {
  const store = service.app.get(RunStore);
  const head = async () => (await store.getActivityHead(UNSCOPED)).position;
  const seen = new Set();

  /** `formers` are the run before each change since `after`, and `now` is undefined once it is erased. */
  async function expectFrames(after, formers, now) {
    const read = async ({ name, tenant = 'acme', reach, has }) => {
      const caller = { principal: { subject: name }, reach };
      const { items } = await store.readActivity(tenant, { after }, { caller });
      const types = items.map(({ type }) => type);
      const reachesNow = now !== undefined && has(now);
      const expected = reachesNow ? formers.map(() => 'changed') : formers.filter(has).map(() => 'removed');
      expect([name, reachesNow ? types.filter((type) => type !== 'event') : types]).toEqual([name, expected]);
      if (now) for (const type of expected) seen.add(`${name} ${type}`);
    };
    await Promise.all(READERS.map(read));
  }

  await fc.assert(
    fc.property(plays, async ([steps, isErased]) => {
      const { run } = await store.createRun('acme', { agent_name: 'billing' }, WORKER);
      const pause = await store.pause('acme', run.run_id, approval({ approvers: ['user:cy'] }), WORKER);
      let now = { owner: 'worker', shared: [], guests: ['cy'], labels: {} };
      const [start, formers] = [await head(), []];
      for (const each of steps) {
        const [position, before] = [await head(), now];
        const [after, isChanged] = await take(store, pause, before, each);
        now = after;
        if (isChanged) formers.push(before);
        await expectFrames(position, isChanged ? [before] : [], now);
      }
      if (isErased) await store.eraseRun('acme', run.run_id);
      // As for readers who were away all the while.
      await (isErased
        ? expectFrames(start, [...formers, now], undefined)
        : expectFrames(start, formers, now));
    }),
    { seed: 20270109, numRuns: 40, examples: SCRIPTED, endOnFailure: true },
  );
  for (const name of [...NAMES, 'north', 'ann in the north'])
    expect([...seen]).toEqual(expect.arrayContaining([`${name} changed`, `${name} removed`]));
});
