import { RunfeedClient } from '../../src/client/index.js';
import { UNSCOPED } from '../../src/domain/tenant-scope.js';
import { RunStore } from '../../src/store/run-store.js';
import { approval, USER_SCOPES } from '../support/api.js';
import { useService } from '../support/service.js';
import { range, until } from '../support/until.js';

const service = useService({ retentionDays: 30 });
const people = {};
beforeAll(async () => {
  const admin = { subject: 'admin', scopes: [...USER_SCOPES, 'runs:all', 'runs:erase'] };
  people.admin = await service.root.issue(admin);
  people.foreigner = await service.root.issue({ ...admin, tenant_id: 'globex' });
  for (const subject of ['owner', 'maya', 'omar']) people[subject] = await service.root.issue({ subject });
});

const share = (runId, shared_with, owner_id = 'owner') =>
  people.admin.ok('PUT', `/runs/${runId}/access`, { owner_id, shared_with });
const label = (runId, labels) => people.admin.ok('PATCH', `/runs/${runId}/labels`, { labels });
const erase = (runId) => people.admin.ok('DELETE', `/runs/${runId}`);
const sweep = (chore) => service.app.get(RunStore).sweep(UNSCOPED, chore);

async function cursorNow() {
  const feed = await people.admin.feed('/live');
  return (await until(() => feed.frames[0]).finally(feed.close)).id;
}

/** Every frame that someone is sent after a cursor. A run that they start marks the end. */
async function framesAfter(cursor, person) {
  const mark = await person.startRun({ agent_name: 'mark' });
  const feed = await person.feed('/live', { 'last-event-id': cursor });
  await until(() => feed.events.some(({ run }) => run.run_id === mark)).finally(feed.close);
  return feed.frames.slice(1).filter(({ data }) => data.run.agent_name !== 'mark');
}
const heardAfter = async (cursor, person) =>
  (await framesAfter(cursor, person)).map(({ event, data }) => event ?? data.event_type);

test('a change reaches those who have the run now, and a removal those who lost it', async () => {
  const runId = await people.owner.startRun({ shared_with: ['user:maya'] });
  const pauseId = await people.owner.pause(runId);
  const cursor = await cursorNow();
  const run = await share(runId, ['user:omar']);

  expect(await framesAfter(cursor, people.omar)).toEqual([
    {
      event: 'changed',
      id: expect.any(String),
      data: {
        event_type: 'run.changed',
        sequence_index: 1,
        run,
        pause: expect.objectContaining({ pause_id: pauseId }),
        can_answer: true,
      },
    },
  ]);
  const [removal, ...rest] = await framesAfter(cursor, people.maya);
  expect([removal.event, removal.data, rest]).toEqual(['removed', { run: { run_id: runId } }, []]);
  expect(await heardAfter(removal.id, people.maya)).toEqual([]);
  expect(await heardAfter(cursor, people.foreigner)).toEqual([]);
  expect(await people.owner.history(runId)).toHaveLength(2);
});

test('a write that changes nothing, and a pause that adds guests, send no change', async () => {
  const runId = await people.owner.startRun({ shared_with: ['user:maya'], labels: { a: '1', b: '2' } });
  const cursor = await cursorNow();
  await share(runId, ['user:maya']);
  await label(runId, { b: '2', c: null });
  await people.owner.pause(runId, approval({ approvers: ['user:omar'] }));
  expect(await heardAfter(cursor, people.owner)).toEqual(['run.paused']);
  expect(await heardAfter(cursor, people.omar)).toEqual(['run.paused']);
});

test('a guest who is reassigned away hears only that the run has gone', async () => {
  const runId = await people.owner.startRun();
  const expected_pause_id = await people.owner.pause(runId, approval({ approvers: ['user:maya'] }));
  const cursor = await cursorNow();
  await people.admin.ok('PUT', `/runs/${runId}/approvers`, { expected_pause_id, approvers: ['user:omar'] });
  expect(await heardAfter(cursor, people.maya)).toEqual(['removed']);
  expect(await heardAfter(cursor, people.omar)).toEqual(['run.reassigned', 'changed']);
});

test('someone who lost a run hears so even if it is erased before they resume', async () => {
  const runId = await people.owner.startRun({ shared_with: ['user:maya'] });
  const cursor = await cursorNow();
  await share(runId, []);
  await erase(runId);
  expect(await heardAfter(cursor, people.maya)).toEqual(['removed']);
  expect(await heardAfter(cursor, people.omar)).toEqual([]);
});

test('retention removes a run from its followers', async () => {
  const runId = await people.owner.startRun();
  await people.owner.finish(runId);
  const cursor = await cursorNow();
  await service.sql("UPDATE runfeed.runs SET status_at = now() - interval '31 days' WHERE id = $1", [runId]);
  await until(() => sweep('apply retention'));
  expect(await heardAfter(cursor, people.owner)).toEqual(['removed']);
});

test('the client gives both as they happen, and the loop in its manual keeps an inbox', async () => {
  const client = new RunfeedClient({ url: service.url, token: people.maya.key });
  const runId = await people.owner.startRun();
  await people.owner.pause(runId);
  const steps = [() => share(runId, ['user:maya']), () => label(runId, { a: '1' }), () => erase(runId)];
  const [inbox, seen] = [new Map(), []];
  for await (const item of client.followAll()) {
    if (item.pause) inbox.set(item.run.run_id, item.pause);
    else inbox.delete(item.run?.run_id);
    seen.push([item.type, item.run?.labels, inbox.size]);
    if (!steps.length) break;
    await steps.shift()();
  }
  expect(seen).toEqual([
    ['ready', undefined, 0],
    ['changed', {}, 1],
    ['changed', { a: '1' }, 1],
    ['removed', undefined, 0],
  ]);
});

test('what an erased run leaves says only who reached it, and goes after a day', async () => {
  const runId = await people.owner.startRun({ input: 'secret', request_id: 'secret' });
  const cursor = await cursorNow();
  await label(runId, { team: 'north' });
  await erase(runId);
  const left = (table) =>
    service.sql(`SELECT * FROM runfeed.${table} WHERE run_id = $1 ORDER BY sequence_index`, [runId]);
  const age = (by) =>
    service.sql('UPDATE runfeed.former_access SET ended_at = now() - $2::interval WHERE run_id = $1', [
      runId,
      by,
    ]);
  expect((await left('former_access')).at(-1).access).toEqual({
    id: runId,
    tenant: 'acme',
    agent_name: 'billing',
    owner_id: 'owner',
    created_by: 'owner',
    shared_with: [],
    guests: [],
    labels: { team: 'north' },
    started_queued: false,
  });

  await age('23 hours');
  await sweep('forget former access');
  expect(await left('activity')).toHaveLength(2);
  await age('25 hours');
  await sweep('forget former access');
  expect([await left('former_access'), await left('activity')]).toEqual([[], []]);
  expect(await heardAfter(cursor, people.owner)).toEqual([]);
});

test('a mass erasure is read in pages, and tells each person of their own runs only', async () => {
  const store = service.app.get(RunStore);
  const start = (at) =>
    store.createRun(
      'acme',
      { agent_name: 'billing', shared_with: at % 300 ? [] : ['user:maya'] },
      { actor: { subject: 'leaver' } },
    );
  const runIds = (await Promise.all(range(600).map(start))).map(({ run }) => run.run_id);
  const [cursor, { position }] = [await cursorNow(), await store.getActivityHead(UNSCOPED)];
  await store.eraseRuns('acme', { ownerId: 'leaver' });

  const caller = { principal: { subject: 'admin' }, reach: {} };
  expect((await store.readActivity('acme', { after: position }, { caller })).items).toHaveLength(500);
  const removed = async (person) =>
    (await framesAfter(cursor, person)).map(({ data }) => data.run.run_id).sort();
  expect(await removed(people.admin)).toEqual(runIds.toSorted());
  expect(await removed(people.maya)).toEqual([runIds[0], runIds[300]].sort());
  expect(await removed(people.foreigner)).toEqual([]);

  await service.sql("UPDATE runfeed.former_access SET ended_at = now() - interval '2 days'");
  expect([await sweep('forget former access'), await sweep('forget former access')]).toEqual([true, false]);
});
