import { jest } from '@jest/globals';
import { setImmediate as nextTick } from 'node:timers/promises';
import { loopShare } from '../../src/concurrency/loop-share.js';
import { Lane } from '../../src/database/lane.js';

/** The lane then has four connections. A tenant gets three, or two while another is active. */
const POOL_SIZE = 10;

beforeEach(() => void jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate'] }));
afterEach(() => jest.useRealTimers());

async function pass(ms) {
  await nextTick();
  jest.advanceTimersByTime(ms);
  await nextTick();
}

/** Work that keeps its connection until `finish`. */
function start(lane, tenant) {
  const work = { state: 'waiting' };
  loopShare.notePresent(tenant);
  lane
    .for(tenant)
    .together(() => new Promise((finish) => Object.assign(work, { state: 'running', finish })))
    .catch(({ code }) => (work.state = code));
  return work;
}

test("a statement's waits for its tenant's share and for the lane end at one deadline", async () => {
  const lane = new Lane({}, POOL_SIZE, 2_000);
  for (const tenant of ['first', 'second']) start(lane, tenant);
  const running = [start(lane, 'noisy'), start(lane, 'noisy')];
  const waiting = [start(lane, 'noisy'), start(lane, 'noisy')];
  const states = () => waiting.map(({ state }) => state);

  // Each connection that comes free goes to a newcomer, and moves those that wait on by one queue.
  const newcomers = [start(lane, 'newcomer'), start(lane, 'newcomer')];
  for (const [at, work] of running.entries()) {
    await pass(700);
    work.finish();
    await pass(0);
    expect(newcomers[at].state).toBe('running');
  }
  await pass(599);
  expect(states()).toEqual(['waiting', 'waiting']);
  await pass(1);
  expect(states()).toEqual(['unavailable', 'unavailable']);
});

test('without a limit, as on the embedded database, a statement waits until it is served', async () => {
  const lane = new Lane({}, 1, undefined);
  const [first, second] = [start(lane, 'acme'), start(lane, 'acme')];
  await pass(60_000);
  first.finish();
  await pass(0);
  expect(second.state).toBe('running');
});
