import { delta } from '../support/api.js';
import { createDatabase } from '../support/database.js';
import { spawnService } from '../support/process.js';
import { range, until } from '../support/until.js';

const MIB = 1024 * 1024;
let database, service, root;

beforeAll(async () => {
  database = await createDatabase();
  // A heap too small for what is appended, so that holding on to it would end the process.
  service = await spawnService(database, { NODE_OPTIONS: '--max-old-space-size=160' });
  root = service.root;
});
afterAll(async () => {
  await service.stop();
  await database.drop();
});

const followers = (count) => until(async () => (await root.metric('runfeed_followers')) === count);
const ends = (reason) => root.metric(`runfeed_feed_ends_total{reason="${reason}"}`);

async function flood(runId, mebibytes) {
  for (let sent = 0; sent < mebibytes; sent += 5)
    await root.append(runId, ...range(50).map(() => delta('x'.repeat(MIB / 10))));
}

test('stalled readers hold little, harm nobody, and are told that they lag', async () => {
  const runId = await root.startRun({ tenant_id: 'acme' });
  const [healthy, ...stalled] = await Promise.all(range(21).map(() => root.feed(`/runs/${runId}/live`)));
  stalled.forEach((feed) => feed.response.pause());
  await flood(runId, 100);
  await healthy.received(1001);
  expect(healthy.indexes).toEqual(range(1001));
  expect(healthy.end).toBeUndefined();
  healthy.close();
  // The watch goes once its last follower has ended.
  await until(async () => (await root.metric('runfeed_watched_runs')) === 0);

  stalled.forEach((feed) => feed.response.resume());
  await Promise.all(stalled.map((feed) => feed.done));
  for (const feed of stalled) {
    expect(feed.end).toEqual({ reason: 'lagging', cursor: feed.events.length - 1 });
    // What the kernel buffers, and one write.
    expect(feed.events.length).toBeLessThan(150);
  }
  await followers(0);
});

test('the deadline closes a socket that takes nothing, and a long history is never lag', async () => {
  const runId = await root.startRun({ tenant_id: 'acme' });
  await flood(runId, 30);
  await root.finish(runId);
  const before = await ends('max_duration');
  const [patient, stalled] = [
    await root.feed(`/runs/${runId}/live`),
    await root.feed(`/runs/${runId}/live?max_duration_s=6.5`),
  ];
  [patient, stalled].forEach((feed) => feed.response.pause());
  await followers(1);
  expect(await ends('max_duration')).toBe(before + 1);

  [patient, stalled].forEach((feed) => feed.response.resume());
  await Promise.all([patient.done, stalled.done]);
  expect([stalled.end, stalled.response.complete]).toEqual([undefined, false]);
  expect(patient.end).toEqual({ reason: 'terminal', cursor: 301 });
  expect(patient.indexes).toEqual(range(302));
});
